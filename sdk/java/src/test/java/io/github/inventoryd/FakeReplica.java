package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import com.google.protobuf.Any;
import com.google.rpc.ErrorInfo;
import inventory.v1.Inventory.ErrorReason;
import inventory.v1.InventoryServiceGrpc;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.StatusProto;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** A server that lets a test answer each call when and how it likes. */
final class FakeReplica implements AutoCloseable {
  record Received<Q, R>(MethodDescriptor<Q, R> method, Q request, StreamObserver<R> out) {
    void answer(R response) {
      out.onNext(response);
      out.onCompleted();
    }

    /** Fails the call as a replica does when it has changed nothing. */
    void refuse(Status.Code code, ErrorReason reason) {
      var info = ErrorInfo.newBuilder().setDomain("inventory.v1").setReason(reason.name());
      Any detail = Any.pack(info.putMetadata("outcome", "not_applied").build());
      var status = com.google.rpc.Status.newBuilder().setCode(code.value()).addDetails(detail);
      out.onError(StatusProto.toStatusException(status.build()));
    }
  }

  private final BlockingQueue<Received<?, ?>> calls = new LinkedBlockingQueue<>();
  private final Server server;

  FakeReplica() throws IOException {
    var descriptor = InventoryServiceGrpc.getServiceDescriptor();
    var service = ServerServiceDefinition.builder(descriptor);
    descriptor.getMethods().forEach(method -> serve(service, method));
    var address = new InetSocketAddress("127.0.0.1", 0);
    server = NettyServerBuilder.forAddress(address).addService(service.build()).build().start();
  }

  private <Q, R> void serve(ServerServiceDefinition.Builder to, MethodDescriptor<Q, R> method) {
    to.addMethod(
        method,
        ServerCalls.asyncServerStreamingCall(
            (request, out) -> calls.add(new Received<>(method, request, out))));
  }

  Client.Builder client() {
    return Client.builder("127.0.0.1:" + server.getPort());
  }

  /** Waits for the next call, which must be of this method. */
  @SuppressWarnings("unchecked") // The method is compared first.
  <Q, R> Received<Q, R> next(MethodDescriptor<Q, R> method) throws InterruptedException {
    Received<?, ?> call = calls.poll(20, SECONDS);
    assertNotNull(call, "no call came");
    assertSame(method, call.method());
    return (Received<Q, R>) call;
  }

  @Override
  public void close() {
    server.shutdownNow();
  }
}
