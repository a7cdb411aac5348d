# What `make generate` adds to the proto to make inventory.swagger.json.
openapiOptions:
  file:
    - file: inventory/v1/inventory.proto
      option:
        info:
          title: inventoryd
          version: v1
          description: >-
            Stock for flash sales. Every method is a POST of JSON, and an unknown field is an error.
            You know a call's outcome only if it succeeds, or if its error has a google.rpc.ErrorInfo whose metadata has
            `outcome: not_applied`. Otherwise send the same request again, with `is_retry` for Reserve.
            A stream is one JSON object on each line.
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: '`Bearer TOKEN`, for a server that has a tokens file.'
        security:
          - securityRequirement:
              token: {}
          - securityRequirement: {}
