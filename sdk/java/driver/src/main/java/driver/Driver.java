package driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import driver.Protocol.Command;
import driver.Protocol.Ledger;
import driver.Protocol.Settings;
import driver.Protocol.Watch;
import inventory.v1.Inventory.Event;
import inventory.v1.Inventory.ReadEventsRequest;
import inventory.v1.Inventory.ReadEventsResponse;
import inventory.v1.Inventory.Stock;
import inventory.v1.InventoryServiceGrpc;
import io.github.inventoryd.Catalog;
import io.github.inventoryd.Client;
import io.github.inventoryd.Feed;
import io.grpc.TlsChannelCredentials;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** Puts the Java client under the conformance suite. See sdk/CONFORMANCE.md. */
public final class Driver {
  private static final Gson JSON = new Gson();
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private final Style style;
  private final Command command;

  private Driver(Style style, Command command) {
    this.style = style;
    this.command = command;
  }

  /** Runs the commands of the input. The argument is the name that the driver was run by. */
  public static void main(String[] args) throws IOException {
    var style = new Style(args[0].endsWith("-blocking"));
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      Style.THREADS.execute(new Driver(style, JSON.fromJson(line, Command.class))::run);
    }
    System.exit(0);
  }

  private void run() {
    var last = new HashMap<String, Object>(Map.of("done", true));
    try (Client client = connect(command.client())) {
      if (command.sale() != null) {
        last.putAll(new Buyers(style, command.sale()).run(client, command.client()));
      } else if (command.ledger() != null) {
        readLedger(client, command.ledger());
      } else if (command.watch() != null) {
        watch(client, command.watch());
      } else {
        var steps = new Steps(style, client);
        last.put("results", Protocol.list(command.steps()).stream().map(steps::run).toList());
      }
    } catch (IOException | RuntimeException error) {
      last.put("error", Protocol.ofError(error));
    }
    say(last);
  }

  private void say(Map<String, Object> fields) {
    var reply = new HashMap<>(fields);
    reply.put("tag", command.tag());
    OUT.println(JSON.toJson(reply));
  }

  private static Client connect(Settings settings) throws IOException {
    var client = Client.builder(Protocol.list(settings.addresses()).toArray(String[]::new));
    client.token(Protocol.text(settings.token()));
    if (settings.attemptTimeoutMs() != 0) {
      client.attemptTimeout(Duration.ofMillis(settings.attemptTimeoutMs()));
    }
    if (settings.retryForMs() != 0) {
      client.retryFor(Duration.ofMillis(settings.retryForMs()));
    }
    if (settings.caFile() != null) {
      var tls = TlsChannelCredentials.newBuilder().trustManager(new File(settings.caFile()));
      if (settings.certFile() != null) {
        tls.keyManager(new File(settings.certFile()), new File(settings.keyFile()));
      }
      client.tls(tls.build());
    }
    return client.build();
  }

  private static Feed<ReadEventsResponse> open(Client client, Ledger ledger) {
    if (ledger.fromEnd()) {
      var request = ReadEventsRequest.newBuilder().setCatalog(ledger.catalog()).setFromEnd(true);
      return client.stream(
          InventoryServiceGrpc.getReadEventsMethod(), request.setFollow(ledger.follow()).build());
    }
    Catalog catalog = client.catalog(ledger.catalog());
    String cursor = Protocol.text(ledger.cursor());
    return ledger.follow() ? catalog.followEvents(cursor) : catalog.events(cursor);
  }

  private void readLedger(Client client, Ledger ledger) {
    var feed = open(client, ledger);
    style.read(
        feed,
        page -> {
          for (Event event : page.getEventsList()) {
            say(Map.of("sequence", event.getSequence()));
            if (event.getReason().equals("stop")) {
              feed.close();
              break;
            }
          }
        });
  }

  private void watch(Client client, Watch watch) {
    var feed = client.catalog(watch.catalog()).watchStock(watch.sku());
    style.read(
        feed,
        update -> {
          for (Stock stock : update.getStocksList()) {
            say(Map.of("total", stock.getTotal()));
            if (stock.getTotal() == watch.untilTotal()) {
              feed.close();
              break;
            }
          }
        });
  }
}
