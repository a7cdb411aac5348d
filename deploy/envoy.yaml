# Envoy in front of three inventoryd replicas, as compose.yaml and `make cluster` run them.
# For TLS on both sides, uncomment the two transport_socket blocks and set their files and name.
# `make generate` writes the lists of methods from the proto, and the encoded status.

admin:
  address:
    socket_address: {address: 127.0.0.1, port_value: 9901}

overload_manager:
  resource_monitors:
    - name: envoy.resource_monitors.global_downstream_max_connections
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
        max_active_downstream_connections: 50000

layered_runtime:
  layers:
    - name: static
      static_layer:
        # By default Envoy closes a new connection on which 250 callers give up within a second.
        overload.premature_reset_total_stream_count: 100000
        # The lists of methods below are longer than a regular expression may be by default.
        re2.max_program_size.error_level: 1000

static_resources:
  listeners:
    - name: inventory
      address:
        socket_address: {address: 0.0.0.0, port_value: 50051}
      # gRPC callers keep a few busy connections, which the kernel would spread unevenly over Envoy's threads.
      enable_reuse_port: false
      connection_balance_config: {exact_balance: {}}
      # A call can be retried only if it fits this buffer; the largest is 4 MiB.
      per_connection_buffer_limit_bytes: 8388608
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: inventory
                codec_type: HTTP2
                # Callers then count as external, so their x-envoy-retry-on headers are dropped.
                use_remote_address: true
                # The replicas read none of these headers, and each costs time on every call.
                skip_xff_append: true
                generate_request_id: false
                server_header_transformation: PASS_THROUGH
                http2_protocol_options:
                  max_concurrent_streams: 32000
                  # Envoy closes a connection that looks like a flood. By default that is
                  # some 3,000 answers at once, or 1,000 callers who give up together.
                  max_outbound_frames: 200000
                  max_outbound_control_frames: 50000
                  stream_reset_burst: 50000
                  stream_reset_rate: 10000
                  initial_stream_window_size: 8388608
                  initial_connection_window_size: 16777216
                stream_idle_timeout: 300s
                common_http_protocol_options: {idle_timeout: 3600s}
                # When the circuit breaker refuses a first attempt, this adds the API's OVERLOADED and not_applied.
                # An order never gets them, because its is_retry is in the body, which Envoy does not read.
                local_reply_config:
                  mappers:
                    - filter:
                        extension_filter:
                          name: envoy.access_loggers.extension_filters.cel
                          typed_config:
                            "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                            expression: >-
                              response.code_details == 'upstream_reset_before_response_started{overflow}'
                              && request.headers['x-envoy-attempt-count'] == '1'
                              && !('grpc-previous-rpc-attempts' in request.headers)
                              && !request.path.matches('/(Reserve|BatchReserve)$')
                      headers_to_add:
                        - header: {key: grpc-status-details-bin, value: "CA4SXHRoZSBiYWxhbmNlciBpcyBvdmVybG9hZGVkIGFuZCB0aGlzIGF0dGVtcHQgZGlkIG5vdGhpbmc7IGJhY2sgb2ZmIGFuZCByZXRyeSB3aXRoIHRoZSBzYW1lIGlkGmsKKHR5cGUuZ29vZ2xlYXBpcy5jb20vZ29vZ2xlLnJwYy5FcnJvckluZm8SPwoXRVJST1JfUkVBU09OX09WRVJMT0FERUQSDGludmVudG9yeS52MRoWCgdvdXRjb21lEgtub3RfYXBwbGllZA"}
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                      suppress_envoy_headers: true
                      # Counts by HTTP status, which for gRPC is always 200.
                      dynamic_stats: false
                route_config:
                  virtual_hosts:
                    - name: inventory
                      domains: ["*"]
                      # This marks a resent Reserve as a retry, which makes its refusal
                      # final. Without it, a buyer who was told no could still be sold to.
                      include_request_attempt_count: true
                      routes:
                        # A call that an Envoy further out has resent. This one overwrites that
                        # Envoy's count, so the mark goes on in the header that gRPC uses for it.
                        - match:
                            prefix: /
                            headers: [{name: x-envoy-attempt-count, range_match: {start: 2, end: 1000000}}]
                          request_headers_to_add: [{header: {key: grpc-previous-rpc-attempts, value: "1"}}]
                          route: &send_once
                            cluster: replicas
                            priority: HIGH
                            timeout: 0s
                            idle_timeout: 0s
                            retry_policy:
                              retry_on: connect-failure,refused-stream,reset-before-request
                              num_retries: 2
                              retry_host_predicate: &another_replica
                                - name: envoy.retry_host_predicates.previous_hosts
                                  typed_config:
                                    "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                              # A dead replica has the fewest calls, so it is drawn again and again.
                              host_selection_retry_max_attempts: 50

                        # Calls that take effect once however often they arrive, with a deadline of under
                        # ten seconds. They alone have the default priority, whose circuit breaker is tight.
                        # Payments and releases are left out, so that a flood of orders cannot shut them out.
                        - match:
                            safe_regex: &limited_methods {regex: "/inventory.v1.InventoryService/(InitStock|GetSold|AdjustStock|BatchAdjustStock|SetTotal|AddRows|ListStock|ListCatalogs|GetMemory|Reserve|BatchReserve|Extend|ReturnItems|ShipItems|GetReservation|ListReservations|CreateReader|AdvanceReader|ListReaders|CheckCursor|ReadCopy|WriteCopy|FinishRestore|SealCatalog)"}
                            headers: [{name: grpc-timeout, string_match: {safe_regex: {regex: '\d+n|\d{1,7}u|\d{1,4}m|\dS'}}}]
                          route:
                            cluster: replicas
                            timeout: 60s
                            # An answer is never retried, not even UNAVAILABLE: that would multiply overload.
                            retry_policy: &retry_if_broken
                              retry_on: connect-failure,refused-stream,reset
                              num_retries: 2
                              retry_host_predicate: *another_replica
                              host_selection_retry_max_attempts: 50
                        # Payments and releases, and the same calls with a longer deadline or none, which can wait.
                        - match:
                            safe_regex: &repeatable_methods {regex: "/inventory.v1.InventoryService/(InitStock|GetSold|AdjustStock|BatchAdjustStock|SetTotal|AddRows|ListStock|ListCatalogs|GetMemory|Reserve|BatchReserve|Confirm|BatchConfirm|Release|Extend|ReturnItems|ShipItems|GetReservation|ListReservations|CreateReader|AdvanceReader|ListReaders|CheckCursor|ReadCopy|WriteCopy|FinishRestore|SealCatalog)"}
                          route:
                            cluster: replicas
                            priority: HIGH
                            timeout: 60s
                            retry_policy: *retry_if_broken

                        # Health and reflection. Streams stay open and silent for as long
                        # as nothing changes, and an audit grows with the catalog.
                        - match: {prefix: /grpc.}
                          route: &long
                            cluster: replicas
                            priority: HIGH
                            timeout: 0s
                            idle_timeout: 0s
                            retry_policy: *retry_if_broken
                        - match:
                            safe_regex: &long_methods {regex: "/inventory.v1.InventoryService/(WatchStock|WatchSeats|ReadEvents|Audit)"}
                          route: *long

                        # Methods with no idempotency_level in the proto apply in arrival order, so a second
                        # copy could undo a later call. They, and any that this file does not know, arrive once.
                        - {match: {prefix: /}, route: *send_once}
          #tls transport_socket:
          #tls   name: envoy.transport_sockets.tls
          #tls   typed_config:
          #tls     "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          #tls     common_tls_context:
          #tls       alpn_protocols: [h2]
          #tls       tls_certificates: &certificate
          #tls         - certificate_chain: {filename: /etc/envoy/tls/cert.pem}
          #tls           private_key: {filename: /etc/envoy/tls/key.pem}

  clusters:
    - name: replicas
      type: STRICT_DNS
      dns_lookup_family: V4_ONLY
      connect_timeout: 1s
      per_connection_buffer_limit_bytes: 8388608
      lb_policy: LEAST_REQUEST
      common_lb_config:
        # By default Envoy ignores health checks once half of the replicas fail them,
        # and holds back a change of health for up to a second.
        healthy_panic_threshold: {value: 0}
        update_merge_window: 0s
      load_assignment:
        cluster_name: replicas
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: replica1, port_value: 50051}}}
              - endpoint: {address: {socket_address: {address: replica2, port_value: 50051}}}
              - endpoint: {address: {socket_address: {address: replica3, port_value: 50051}}}
      # When a replica dies, every call on it needs a retry. By default only 3 may have one at once.
      circuit_breakers:
        thresholds:
          # A call with a short deadline is refused at once when this many are in progress, since it would be
          # answered too late. Set it to what all the replicas together answer in a quarter of a second.
          - priority: DEFAULT
            max_requests: 3000
            max_pending_requests: 3000
            max_retries: 3000
          - priority: HIGH
            max_requests: 300000
            max_pending_requests: 100000
            max_retries: 100000
      health_checks:
        - grpc_health_check: {service_name: inventory.v1.InventoryService}
          interval: 0.5s
          no_traffic_interval: 0.5s
          timeout: 2s
          unhealthy_threshold: 2
          healthy_threshold: 1
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              max_concurrent_streams: 16000
              max_outbound_frames: 200000
              max_outbound_control_frames: 50000
              initial_stream_window_size: 1048576
              initial_connection_window_size: 16777216
              connection_keepalive: {interval: 10s, timeout: 5s}
      #tls transport_socket:
      #tls   name: envoy.transport_sockets.tls
      #tls   typed_config:
      #tls     "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
      #tls     common_tls_context:
      #tls       alpn_protocols: [h2]
      #tls       tls_certificates: *certificate
      #tls       validation_context:
      #tls         trusted_ca: {filename: /etc/envoy/tls/ca.pem}
      #tls         match_typed_subject_alt_names: [{san_type: DNS, matcher: {exact: inventoryd.internal}}]
