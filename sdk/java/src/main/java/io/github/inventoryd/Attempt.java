package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.protobuf.Message;
import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ClientStreamTracer;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;

/** One gRPC call to one replica. Its handlers run on the network's thread, and must not block. */
final class Attempt<Q extends Message, R> {
  private static final int MAX_REQUEST_BYTES = 4 << 20;
  private static final Metadata.Key<String> PREVIOUS_ATTEMPTS =
      Metadata.Key.of("grpc-previous-rpc-attempts", Metadata.ASCII_STRING_MARSHALLER);

  private final Transport transport;
  private final MethodDescriptor<Q, R> method;
  private final CallOptions options;
  private final Metadata headers = new Metadata();
  private final AtomicBoolean ended = new AtomicBoolean();
  private volatile Replica replica;
  private volatile ClientCall<Q, R> call;
  private volatile boolean sent;
  private volatile boolean cancelled;
  // A ClientCall is not thread-safe, so only one thread may cancel it, once open has sent it all.
  private final AtomicBoolean cancellable = new AtomicBoolean();
  private R response;

  Attempt(Transport transport, MethodDescriptor<Q, R> method, boolean timed) {
    this.method = method;
    this.transport = transport;
    CallOptions direct =
        CallOptions.DEFAULT.withExecutor(Runnable::run).withStreamTracerFactory(new SendDetector());
    options = timed ? direct.withDeadlineAfter(transport.attemptTimeoutNanos, NANOSECONDS) : direct;
  }

  /** Tells the server that an earlier attempt may have taken effect. */
  void markAsRetry() {
    headers.put(PREVIOUS_ATTEMPTS, "1");
  }

  /** Sends a unary request, and calls one of the handlers. */
  void send(Q request, Consumer<R> onResponse, Consumer<Failure> onFailure) {
    open(
        request,
        message -> response = message,
        failure -> {
          if (failure != null) {
            onFailure.accept(failure);
          } else if (response != null) {
            onResponse.accept(response);
          } else {
            Status empty = Status.INTERNAL.withDescription("the answer had no message");
            onFailure.accept(Failure.unexplained(empty, true));
          }
        });
  }

  /** Sends a request, and asks for the first message. The last handler gets null after OK. */
  void open(Q request, Consumer<R> onMessage, Consumer<Failure> onEnd) {
    if (request.getSerializedSize() > MAX_REQUEST_BYTES) {
      // The server's gRPC library would refuse it without saying that nothing was done.
      onEnd.accept(Failure.invalid("the request is larger than 4 MiB"));
      return;
    }
    if (transport.isClosed()) {
      onEnd.accept(Failure.CLOSED);
      return;
    }
    replica = transport.pick();
    boolean unary = method.getType() == MethodDescriptor.MethodType.UNARY;
    var listener = new Listener(unary ? 1 : 0, onMessage, onEnd);
    // A batch belongs to no single caller, so the end of one caller's context must not cancel it.
    Context previous = Context.ROOT.attach();
    try {
      call = replica.channel.newCall(method, options);
      call.start(listener, headers);
      call.request(unary ? 2 : 1);
      call.sendMessage(request);
      call.halfClose();
    } catch (RuntimeException thrown) {
      // An interceptor has thrown. This thread may be the timer's, where nobody would see that.
      cancelled = true;
      Status status = Status.ABORTED.withDescription(thrown.toString()).withCause(thrown);
      listener.end(Failure.unexplained(status, call != null));
    } finally {
      Context.ROOT.detach(previous);
    }
    cancellable.set(call != null);
    if (cancelled) {
      cancel();
    }
  }

  /** Returns the replica that the request went to. */
  Replica replica() {
    return replica;
  }

  /** Asks for one more message of a stream. */
  void requestMessage() {
    call.request(1);
  }

  void cancel() {
    cancelled = true;
    if (cancellable.compareAndSet(true, false)) {
      call.cancel("the caller no longer waits", null);
    }
  }

  private final class Listener extends ClientCall.Listener<R> {
    private final int load;
    private final Consumer<R> onMessage;
    private final Consumer<Failure> onEnd;

    Listener(int load, Consumer<R> onMessage, Consumer<Failure> onEnd) {
      this.load = load;
      this.onMessage = onMessage;
      this.onEnd = onEnd;
      replica.inFlight.addAndGet(load);
    }

    @Override
    public void onMessage(R message) {
      onMessage.accept(message);
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
      end(status.isOk() ? null : Failure.of(status, trailers, sent));
    }

    void end(Failure failure) {
      if (ended.compareAndSet(false, true)) {
        replica.inFlight.addAndGet(-load);
        if (failure != null && !cancelled) {
          replica.note(failure);
        }
        onEnd.accept(failure);
      }
    }
  }

  /** Notices that gRPC has given the call to a connection. Before that, nothing can have left. */
  private final class SendDetector extends ClientStreamTracer.Factory {
    @Override
    public ClientStreamTracer newClientStreamTracer(
        ClientStreamTracer.StreamInfo info, Metadata sending) {
      return new ClientStreamTracer() {
        @Override
        public void streamCreated(Attributes transport, Metadata sending) {
          sent = true;
        }
      };
    }
  }
}
