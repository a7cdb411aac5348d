version: v2
plugins:
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-go-grpc]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-go-vtproto]
    out: proto
    opt:
      - paths=source_relative
      - features=marshal+unmarshal+size
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-openapiv2]
    out: internal/api/http
    opt:
      - generate_unbound_methods=true
      - json_names_for_fields=false
      - allow_merge=true
      - merge_file_name=inventory
      - simple_operation_ids=true
      - openapi_configuration=internal/api/http/openapi.yaml
