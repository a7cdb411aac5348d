version: v2
clean: true
inputs:
  - directory: ../../proto
  - directory: proto
managed:
  enabled: true
  # These can pass 2^53, where a number is no longer exact. The API's limits keep other fields below it.
  override:
    - { field_option: jstype, value: JS_STRING, field: inventory.v1.SetTotalRequest.version }
    - { field_option: jstype, value: JS_STRING, field: inventory.v1.Event.version }
    - { field_option: jstype, value: JS_STRING, field: inventory.v1.Totals.available }
    - { field_option: jstype, value: JS_STRING, field: inventory.v1.Totals.held }
    - { field_option: jstype, value: JS_STRING, field: inventory.v1.Totals.sold }
plugins:
  - local: protoc-gen-ts_proto
    out: src/gen
    opt:
      - outputServices=generic-definitions
      - outputJsonMethods=false
      - useJsTypeOverride=true
      - useExactTypes=false
      - stringEnums=true
      - enumsAsLiterals=true
      - removeEnumPrefix=true
      - importSuffix=.js
