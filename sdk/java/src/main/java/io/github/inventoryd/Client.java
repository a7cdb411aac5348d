package io.github.inventoryd;

import com.google.protobuf.Message;
import inventory.v1.Inventory.ConfirmRequest;
import inventory.v1.Inventory.Reservation;
import inventory.v1.Inventory.ReserveRequest;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannelBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.TlsChannelCredentials;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A connection to one or more replicas. Make one for the process, and share it between threads.
 *
 * <p>A call that is safe to repeat is sent again until it has an answer. A call that has no result
 * throws an {@link InventoryException}, or completes its future with one.
 */
public final class Client implements AutoCloseable {
  private final Transport transport;
  private final Batcher<ReserveRequest, ?, ?> orders;
  private final Batcher<ConfirmRequest, ?, ?> payments;
  private final Executor executor;
  private final Duration timeout;

  private Client(Builder settings) {
    var shards = new Shards();
    transport = new Transport(settings);
    orders = new Batcher<>(transport, shards, new Batching.Orders());
    payments = new Batcher<>(transport, shards, new Batching.Payments());
    executor = settings.executor;
    timeout = null;
  }

  private Client(Client shared, Duration timeout) {
    transport = shared.transport;
    orders = shared.orders;
    payments = shared.payments;
    executor = shared.executor;
    this.timeout = Objects.requireNonNull(timeout);
  }

  /** Starts a client for some replicas or a proxy. Each address is host:port or a gRPC target. */
  public static Builder builder(String... addresses) {
    return new Builder(List.of(addresses));
  }

  /** Returns a handle on a catalog, which need not exist yet. The empty name means "default". */
  public Catalog catalog(String name) {
    return new Catalog(this, Objects.requireNonNull(name));
  }

  /**
   * Returns a view of this client that gives up on a call, with all its retries, after this time.
   * It shares the connections and the batches, so closing either closes both. In a feed, the time
   * applies to each message.
   */
  public Client withTimeout(Duration timeout) {
    return new Client(this, timeout);
  }

  /**
   * Calls any unary method, such as {@code InventoryServiceGrpc.getGetSoldMethod()}, with retries
   * if the proto says that it is safe to repeat. The call is not batched.
   */
  public <Q extends Message, R> R call(MethodDescriptor<Q, R> method, Q request) {
    return await(new UnaryCall<>(transport, method, request));
  }

  /** Does what {@link #call} does, without blocking. */
  public <Q extends Message, R> CompletableFuture<R> callAsync(
      MethodDescriptor<Q, R> method, Q request) {
    return submit(new UnaryCall<>(transport, method, request));
  }

  /** Returns the messages of any streaming method. The stream opens at the first read. */
  public <Q extends Message, R extends Message> Feed<R> stream(
      MethodDescriptor<Q, R> method, Q request) {
    return new Feed<>(new ResumingStream<>(transport, method, request), timeout, executor);
  }

  /** Ends the connections. A call under way fails, with an unknown outcome if it was sent. */
  @Override
  public void close() {
    transport.close();
  }

  Call<Reservation> batched(ReserveRequest order) {
    return orders.newCall(order, order.getCatalog(), order.getReservationId(), order.getIsRetry());
  }

  Call<Reservation> batched(ConfirmRequest payment) {
    return payments.newCall(payment, payment.getCatalog(), payment.getReservationId(), false);
  }

  <R> R await(Call<R> call) {
    return call.await(timeout);
  }

  <R> CompletableFuture<R> submit(Call<R> call) {
    return call.submit(timeout, executor);
  }

  /** The settings of a client. Each method throws IllegalArgumentException for a bad value. */
  public static final class Builder {
    private static final Pattern HOST_AND_PORT =
        Pattern.compile("(?:[\\w.-]+|\\[[\\w:.%]+\\]):(\\d{1,5})");
    private static final Pattern TARGET = Pattern.compile("(?!https?:)[a-z][\\w+.-]*:/\\S+");

    final List<String> addresses;
    String token = "";
    ChannelCredentials credentials = InsecureChannelCredentials.create();
    Duration attemptTimeout = Duration.ofSeconds(5);
    Duration retryFor = Duration.ofSeconds(30);
    Consumer<ManagedChannelBuilder<?>> configureChannel = channel -> {};
    private Executor executor = Threads.CALLBACKS;

    private Builder(List<String> addresses) {
      require(!addresses.isEmpty(), "an address is missing: give host:port");
      for (String address : addresses) {
        require(isAddress(address), "the address \"" + address + "\" is not host:port");
      }
      this.addresses = addresses;
    }

    private static boolean isAddress(String address) {
      Matcher matcher = HOST_AND_PORT.matcher(address);
      if (!matcher.matches()) {
        return TARGET.matcher(address).matches();
      }
      int port = Integer.parseInt(matcher.group(1));
      return port > 0 && port <= 65_535;
    }

    private static void require(boolean condition, String otherwise) {
      if (!condition) {
        throw new IllegalArgumentException(otherwise);
      }
    }

    /** Sends a bearer token with every call. Without TLS it travels in the clear. */
    public Builder token(String token) {
      require(token.matches("[!-~]*"), "the token must be printable ASCII with no spaces");
      this.token = token;
      return this;
    }

    /** Turns TLS on, and trusts the system's roots. */
    public Builder tls() {
      return tls(TlsChannelCredentials.create());
    }

    /** Turns TLS on with your own roots or certificate; see {@link TlsChannelCredentials}. */
    public Builder tls(ChannelCredentials credentials) {
      this.credentials = Objects.requireNonNull(credentials);
      return this;
    }

    /** Sets how long a replica has to answer before the call is sent again. The default is 5 s. */
    public Builder attemptTimeout(Duration timeout) {
      require(timeout.compareTo(Duration.ZERO) > 0, "the attempt timeout must be positive");
      attemptTimeout = timeout;
      return this;
    }

    /** Sets how long a call is retried after its first failure. The default is 30 s. */
    public Builder retryFor(Duration duration) {
      require(!duration.isNegative(), "the retry time must not be negative");
      retryFor = duration;
      return this;
    }

    /** Sets where futures are completed. On the default pool, a callback may block. */
    public Builder executor(Executor executor) {
      this.executor = Objects.requireNonNull(executor);
      return this;
    }

    /** Adds your own settings, such as interceptors, to each address's channel. */
    public Builder configureChannel(Consumer<ManagedChannelBuilder<?>> configure) {
      configureChannel = Objects.requireNonNull(configure);
      return this;
    }

    /** Returns the client. It does not wait for a connection. */
    public Client build() {
      return new Client(this);
    }
  }
}
