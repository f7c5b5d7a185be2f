openapi: 3.1.0
info:
  title: Placeable
  version: 0.1.0
  description: >-
    Dry runs and capacity holds for OpenStack Nova. Memory is in MB and disk in GB.
    Responses may gain fields. A request may give a number as a string of digits.
    A shape has either flavor, or cpus and memory. One with for_server may have
    flavor, and no other key.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: "{compute}/os-placeable"
    variables:
      compute:
        default: https://compute.example.com/v2.1
        description: The compute endpoint in Keystone's catalog.
security:
  - keystone: []
paths:
  /:
    get:
      operationId: capabilities
      summary: List the capabilities and limits
      x-policy: placeable:capabilities
      responses:
        "200":
          description: Every part answers.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Capabilities"}}
        default: {$ref: "#/components/responses/Error"}
  /placement:
    post:
      operationId: dryRun
      summary: Ask whether a set would fit
      x-policy: placeable:dry_run
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/DryRunRequest"}}
      responses:
        "200":
          description: The answer, whether it fits or not.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Answer"}}
        default: {$ref: "#/components/responses/Error"}
  /claims:
    post:
      operationId: createClaim
      summary: Book a claim, all or nothing
      description: One of expires_in and expires_at is required. A repeat answers 200.
      x-policy: placeable:claims:create
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/CreateClaimRequest"}}
      responses:
        "200": {$ref: "#/components/responses/Claim"}
        "201": {$ref: "#/components/responses/Claim"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listClaims
      summary: List claims, newest first
      x-policy: placeable:claims:index
      parameters:
        - {name: query, in: query, schema: {$ref: "#/components/schemas/ClaimsQuery"}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [claims]
                properties:
                  claims: {type: array, items: {$ref: "#/components/schemas/Claim"}}
                  claims_links: {$ref: "#/components/schemas/Links"}
        default: {$ref: "#/components/responses/Error"}
  /claims/{id}:
    parameters:
      - $ref: "#/components/parameters/ClaimId"
    get:
      operationId: showClaim
      summary: Show a claim
      x-policy: placeable:claims:show
      responses:
        "200": {$ref: "#/components/responses/Claim"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: updateClaim
      summary: Change or renew a claim
      x-policy: placeable:claims:update
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/UpdateClaimRequest"}}
      responses:
        "200": {$ref: "#/components/responses/Claim"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteClaim
      summary: End a claim
      x-policy: placeable:claims:delete
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "204": {description: It has ended. Its servers keep running.}
        default: {$ref: "#/components/responses/Error"}
  /claims/{id}/rebook:
    parameters:
      - $ref: "#/components/parameters/ClaimId"
    post:
      operationId: rebookClaim
      summary: Book displaced holds again, all or nothing
      x-policy: placeable:claims:rebook
      responses:
        "200": {$ref: "#/components/responses/Claim"}
        default: {$ref: "#/components/responses/Error"}
  /events:
    get:
      operationId: listEvents
      summary: List events, oldest first
      x-policy: placeable:events:index
      parameters:
        - {name: query, in: query, schema: {$ref: "#/components/schemas/EventsQuery"}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  events_links: {$ref: "#/components/schemas/Links"}
        default: {$ref: "#/components/responses/Error"}
  /resources:
    get:
      operationId: resources
      summary: Report the room on each node
      x-policy: placeable:reports:resources
      responses:
        "200":
          description: The report.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Resources"}}
        default: {$ref: "#/components/responses/Error"}
  /headroom:
    get:
      operationId: headroom
      summary: Count how many more of each flavor would fit
      x-policy: placeable:reports:headroom
      parameters:
        - {name: query, in: query, schema: {$ref: "#/components/schemas/HeadroomQuery"}}
      responses:
        "200":
          description: The flavors, smallest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Headroom"}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Scrape the metrics
      x-policy: placeable:reports:metrics
      parameters:
        - {name: query, in: query, schema: {$ref: "#/components/schemas/MetricsQuery"}}
      responses:
        "200":
          description: Prometheus text.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    keystone: {type: apiKey, in: header, name: X-Auth-Token}
  parameters:
    ClaimId: {name: id, in: path, required: true, schema: {type: string, format: uuid}}
    IfMatch: {name: If-Match, in: header, schema: {type: string}}
  responses:
    Claim:
      description: The claim as it now is.
      headers:
        ETag: {schema: {type: string}}
      content:
        application/json:
          schema:
            type: object
            required: [claim]
            properties:
              claim: {$ref: "#/components/schemas/Claim"}
    Error:
      description: Any error but Keystone's 401 and Nova's 413.
      headers:
        Retry-After:
          description: Sent exactly when the error is transient.
          schema: {type: integer}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Error"}}
  schemas:
    Capabilities:
      type: object
      required: [capabilities, limits]
      properties:
        capabilities: {type: array, items: {type: string}}
        limits:
          type: object
          required: [max_dry_run_members, max_holds_per_claim, max_claims_per_project,
                     max_lifetime, max_held_percent]
          additionalProperties: {type: integer}
    Refusal:
      type: object
      properties:
        stage:
          enum: [pre_schedule, is_hypervisor, cpu_max_per_instance, sufficient_idle_cpu,
                 sufficient_idle_memory, sufficient_free_disk, affinity_constraints,
                 queue_state, sufficient_idle_disk, capacity_guard]
        check: {type: string, description: The filter or resource class behind the stage.}
        cause: {enum: [fragmentation, saturation, constraint, quota]}
        transient: {type: boolean, description: Whether waiting could help.}
        shape: {type: integer, description: "The member's index, with counts expanded."}
        entry: {type: integer, description: The index in shapes.}
        hold_id: {type: string}
        hold_retained: {type: boolean}
        message: {type: string}
    Answer:
      $ref: "#/components/schemas/Refusal"
      required: [fits, placed, held]
      properties:
        fits: {type: boolean}
        placed: {type: integer}
        held: {type: integer, description: The members that would take a hold.}
        holdable:
          type: [boolean, "null"]
          description: Whether a claim could book the set. Null if that is unknown.
        blocked_by_holds: {type: boolean}
        shapes:
          type: array
          description: For admins. One for each member, in request order.
          items:
            type: object
            required: [node, candidates]
            properties:
              node: {type: [string, "null"]}
              candidates: {type: array, items: {type: string}}
              server_id: {type: string, description: In a drain.}
              dropped:
                type: object
                additionalProperties:
                  type: object
                  required: [count, examples]
                  properties:
                    count: {type: integer}
                    examples: {type: array, items: {type: string}}
    Error:
      type: object
      required: [error]
      properties:
        error:
          $ref: "#/components/schemas/Refusal"
          required: [code, reason, message, transient]
          properties:
            code: {type: integer}
            reason: {type: string}
            request_id:
              type: string
              description: In a 500, what the operator can look up in the logs.
            capabilities: {type: array, items: {type: string}}
    Time: {type: string, format: date-time}
    Counts:
      type: object
      required: [available, consumed]
      properties:
        available: {type: integer}
        consumed: {type: integer}
        displaced: {type: integer}
    Sums:
      type: object
      properties:
        cpus: {type: integer}
        memory: {type: integer}
        disk: {type: integer}
    Claim:
      type: object
      required: [id, name, project_id, user_id, state, match, expires_at, created_at,
                 updated_at, shapes, limits, warnings, counts, holds]
      properties:
        id: {type: string, format: uuid}
        name: {type: string}
        project_id: {type: string}
        user_id: {type: [string, "null"]}
        state: {enum: [active, expired]}
        match: {type: [string, object]}
        expires_at: {$ref: "#/components/schemas/Time"}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        shapes: {type: array, items: {type: object}, description: As they were sent.}
        limits: {oneOf: [{$ref: "#/components/schemas/Sums"}, {type: "null"}]}
        warnings: {type: array, items: {type: string}}
        counts: {$ref: "#/components/schemas/Counts"}
        holds: {type: array, items: {$ref: "#/components/schemas/Hold"}}
        drain_host: {type: [string, "null"], description: For admins.}
    Hold:
      $ref: "#/components/schemas/Sums"
      required: [id, entry, cpus, memory, disk, state, server_id, host_id, overbooked,
                 displaced, resources, numa_cells, for_server, flag]
      properties:
        id: {type: string, format: uuid}
        entry: {type: integer}
        state: {enum: [available, consumed, displaced]}
        server_id: {type: [string, "null"]}
        host_id: {type: [string, "null"]}
        host: {type: [string, "null"], description: For admins.}
        drains: {type: string, description: The server that a drain holds room for.}
        for_server:
          type: [string, "null"]
          description: The one server whose resize or unshelve this hold is for.
        resources:
          type: object
          description: Every resource class that it books, pci:ALIAS and sriov:PHYSNET.
          additionalProperties: {type: integer}
        numa_cells:
          type: array
          description: The server's NUMA layout. Empty for a plain hold.
          items:
            type: object
            required: [cpus, pinned_cpus, memory, page_size]
            properties:
              cpus: {type: integer}
              pinned_cpus: {type: integer}
              memory: {type: integer}
              page_size:
                oneOf:
                  - enum: [null, small, large, any]
                  - {type: integer, description: In KB.}
        flag:
          enum: [null, overbooked, ineligible]
          description: Why a create in this hold may fail.
        overbooked: {type: boolean, description: Whether it has any flag.}
        displaced:
          type: [object, "null"]
          required: [host_id, reason, at]
          properties:
            host_id: {type: [string, "null"]}
            host: {type: [string, "null"], description: For admins.}
            reason: {type: string}
            at: {$ref: "#/components/schemas/Time"}
    Event:
      type: object
      required: [id, at, type, project_id, claim_id, hold_id, server_id, details]
      properties:
        id: {type: string, format: uuid}
        at: {$ref: "#/components/schemas/Time"}
        type:
          enum: [booked, changed, consumed, moved, displaced, rebooked, overbooked,
                 ended, create_refused, hold_missed]
        project_id: {type: string}
        claim_id: {type: [string, "null"]}
        hold_id: {type: [string, "null"]}
        server_id: {type: [string, "null"]}
        details: {type: object}
    Links:
      type: array
      items:
        type: object
        required: [rel, href]
        properties: {rel: {const: next}, href: {type: string}}
    Figures:
      type: object
      required: [capacity, used, held, free]
      additionalProperties: {type: integer}
    Room:
      type: object
      required: [cpus, memory, disk, other, holds]
      properties:
        cpus: {$ref: "#/components/schemas/Figures"}
        memory: {$ref: "#/components/schemas/Figures"}
        disk: {$ref: "#/components/schemas/Figures"}
        other:
          type: object
          description: By resource class, and by kind of device as pci:VENDOR:PRODUCT.
          additionalProperties: {$ref: "#/components/schemas/Figures"}
        holds: {$ref: "#/components/schemas/Counts"}
    Resources:
      type: object
      required: [total, nodes, excluded, displaced, floors, governor, guard]
      properties:
        total:
          $ref: "#/components/schemas/Room"
          properties: {nodes: {type: integer}, claims: {type: integer}}
        nodes:
          type: array
          description: Those in service.
          items:
            $ref: "#/components/schemas/Room"
            required: [host, node, uuid, overbooked, held_by]
            properties:
              host: {type: string}
              node: {type: string}
              uuid: {type: string, format: uuid}
              overbooked: {type: boolean}
              held_by:
                type: array
                items:
                  $ref: "#/components/schemas/Sums"
                  required: [project_id, claim_id, claim_name, other]
                  properties:
                    project_id: {type: string}
                    claim_id: {type: string}
                    claim_name: {type: string}
                    other:
                      type: object
                      description: What it holds besides cpus, memory and disk.
                      additionalProperties: {type: integer}
        excluded:
          type: object
          description: By host, why it is out of service.
          additionalProperties: {type: string}
        displaced:
          type: array
          items:
            type: object
            required: [hold_id, claim_id, project_id, host, reason, at]
        floors:
          type: object
          required: [total, shortfall, projects]
          properties:
            total: {$ref: "#/components/schemas/Sums"}
            shortfall: {$ref: "#/components/schemas/Sums"}
            projects:
              type: object
              additionalProperties: {$ref: "#/components/schemas/Sums"}
        governor:
          type: object
          description: That of the one scheduler worker that answered.
          required: [worker, slots, running, waiting, refused, starved]
        guard:
          type: object
          required: [suspended_until]
    Headroom:
      type: object
      required: [flavors]
      properties:
        flavors:
          type: array
          items:
            type: object
            required: [id, name, fits, unfragmented]
            properties:
              id: {type: string}
              name: {type: string}
              fits: {type: [integer, "null"]}
              unfragmented: {type: [integer, "null"]}
              error:
                const: internal_error
                description: The flavor met a fault, and its counts are null.
    # tools/generate writes all that follows from the API's own schemas.
    DryRunRequest:
      type: object
      properties:
        shapes:
          type: array
          items:
            type: object
            properties:
              flavor: {type: string, minLength: 1, maxLength: 255, format: text}
              cpus: {type: integer, minimum: 1, maximum: 2147483647}
              memory: {type: integer, minimum: 1, maximum: 2147483647}
              disk: {type: integer, minimum: 0, maximum: 2147483647}
              disk_spec:
                type: array
                items:
                  type: object
                  properties:
                    size:
                      type: [integer, 'null']
                      minimum: 1
                      maximum: 2147483647
                  required: []
                  additionalProperties: false
                maxItems: 256
              count: {type: integer, minimum: 1, maximum: 2147483647}
              availability_zone: {type: string, minLength: 1, maxLength: 255, format: text}
              image: {type: string, minLength: 1, maxLength: 255, format: text}
              server_group: {type: string, minLength: 1, maxLength: 255, format: text}
              boot_from_volume: {type: boolean}
              tags:
                type: array
                items: {type: string, minLength: 1, maxLength: 60, format: tag}
                maxItems: 50
              affinity:
                type: object
                properties:
                  require_with_tag:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                  require_without_tag:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                  prefer_with_tag:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                  prefer_without_tag:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                required: []
                additionalProperties: false
              spread: {type: boolean}
              networks:
                type: array
                items:
                  type: object
                  properties:
                    uuid: {type: string, format: uuid}
                    port: {type: string, format: uuid}
                  required: []
                  additionalProperties: false
                  minProperties: 1
                  maxProperties: 1
                maxItems: 64
              for_server: {type: string, format: uuid}
            required: []
            additionalProperties: false
          minItems: 1
        use_holds: {type: boolean}
        claim: {type: string, minLength: 1, maxLength: 255, format: text}
        project_id: {type: string, format: project-id}
        exclude_hosts:
          type: array
          items: {type: string, minLength: 1, maxLength: 255, format: text}
        drain_host: {type: string, minLength: 1, maxLength: 255, format: text}
      required: []
      additionalProperties: false
    CreateClaimRequest:
      type: object
      properties:
        claim:
          type: object
          properties:
            id: {type: string, format: uuid}
            project_id: {type: string, format: project-id}
            drain_host: {type: string, minLength: 1, maxLength: 255, format: text}
            name: {type: string, minLength: 1, maxLength: 255, format: text}
            shapes:
              type: array
              items:
                type: object
                properties:
                  flavor: {type: string, minLength: 1, maxLength: 255, format: text}
                  cpus: {type: integer, minimum: 1, maximum: 2147483647}
                  memory: {type: integer, minimum: 1, maximum: 2147483647}
                  disk: {type: integer, minimum: 0, maximum: 2147483647}
                  disk_spec:
                    type: array
                    items:
                      type: object
                      properties:
                        size:
                          type: [integer, 'null']
                          minimum: 1
                          maximum: 2147483647
                      required: []
                      additionalProperties: false
                    maxItems: 256
                  count: {type: integer, minimum: 1, maximum: 2147483647}
                  availability_zone: {type: string, minLength: 1, maxLength: 255, format: text}
                  image: {type: string, minLength: 1, maxLength: 255, format: text}
                  server_group: {type: string, minLength: 1, maxLength: 255, format: text}
                  boot_from_volume: {type: boolean}
                  tags:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                  affinity:
                    type: object
                    properties:
                      require_with_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      require_without_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      prefer_with_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      prefer_without_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                    required: []
                    additionalProperties: false
                  spread: {type: boolean}
                  networks:
                    type: array
                    items:
                      type: object
                      properties:
                        uuid: {type: string, format: uuid}
                        port: {type: string, format: uuid}
                      required: []
                      additionalProperties: false
                      minProperties: 1
                      maxProperties: 1
                    maxItems: 64
                  for_server: {type: string, format: uuid}
                  servers:
                    type: array
                    items: {type: string, format: uuid}
                required: []
                additionalProperties: false
            match:
              if: {type: object}
              then:
                type: object
                properties:
                  user_id: {type: string, minLength: 1, maxLength: 255, format: text}
                  tags:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                    minItems: 1
                  metadata:
                    type: object
                    propertyNames: {type: string, minLength: 1, maxLength: 255, format: text}
                    additionalProperties: {type: string, maxLength: 255}
                    minProperties: 1
                    maxProperties: 128
                required: []
                additionalProperties: false
                minProperties: 1
              else:
                enum: [any, explicit]
            limits:
              type: [object, 'null']
              properties:
                cpus: {type: integer, minimum: 1, maximum: 2147483647}
                memory: {type: integer, minimum: 1, maximum: 2147483647}
                disk: {type: integer, minimum: 0, maximum: 2147483647}
              required: []
              additionalProperties: false
              minProperties: 1
            expires_in: {type: integer, minimum: 1, maximum: 2147483647}
            expires_at: {type: string, format: date-time}
          required: [name]
          additionalProperties: false
      required: [claim]
      additionalProperties: false
    UpdateClaimRequest:
      type: object
      properties:
        claim:
          type: object
          properties:
            name: {type: string, minLength: 1, maxLength: 255, format: text}
            shapes:
              type: array
              items:
                type: object
                properties:
                  flavor: {type: string, minLength: 1, maxLength: 255, format: text}
                  cpus: {type: integer, minimum: 1, maximum: 2147483647}
                  memory: {type: integer, minimum: 1, maximum: 2147483647}
                  disk: {type: integer, minimum: 0, maximum: 2147483647}
                  disk_spec:
                    type: array
                    items:
                      type: object
                      properties:
                        size:
                          type: [integer, 'null']
                          minimum: 1
                          maximum: 2147483647
                      required: []
                      additionalProperties: false
                    maxItems: 256
                  count: {type: integer, minimum: 1, maximum: 2147483647}
                  availability_zone: {type: string, minLength: 1, maxLength: 255, format: text}
                  image: {type: string, minLength: 1, maxLength: 255, format: text}
                  server_group: {type: string, minLength: 1, maxLength: 255, format: text}
                  boot_from_volume: {type: boolean}
                  tags:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                  affinity:
                    type: object
                    properties:
                      require_with_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      require_without_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      prefer_with_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                      prefer_without_tag:
                        type: array
                        items: {type: string, minLength: 1, maxLength: 60, format: tag}
                        maxItems: 50
                    required: []
                    additionalProperties: false
                  spread: {type: boolean}
                  networks:
                    type: array
                    items:
                      type: object
                      properties:
                        uuid: {type: string, format: uuid}
                        port: {type: string, format: uuid}
                      required: []
                      additionalProperties: false
                      minProperties: 1
                      maxProperties: 1
                    maxItems: 64
                  for_server: {type: string, format: uuid}
                  servers:
                    type: array
                    items: {type: string, format: uuid}
                required: []
                additionalProperties: false
            match:
              if: {type: object}
              then:
                type: object
                properties:
                  user_id: {type: string, minLength: 1, maxLength: 255, format: text}
                  tags:
                    type: array
                    items: {type: string, minLength: 1, maxLength: 60, format: tag}
                    maxItems: 50
                    minItems: 1
                  metadata:
                    type: object
                    propertyNames: {type: string, minLength: 1, maxLength: 255, format: text}
                    additionalProperties: {type: string, maxLength: 255}
                    minProperties: 1
                    maxProperties: 128
                required: []
                additionalProperties: false
                minProperties: 1
              else:
                enum: [any, explicit]
            limits:
              type: [object, 'null']
              properties:
                cpus: {type: integer, minimum: 1, maximum: 2147483647}
                memory: {type: integer, minimum: 1, maximum: 2147483647}
                disk: {type: integer, minimum: 0, maximum: 2147483647}
              required: []
              additionalProperties: false
              minProperties: 1
            expires_in: {type: integer, minimum: 1, maximum: 2147483647}
            expires_at: {type: string, format: date-time}
          required: []
          additionalProperties: false
          minProperties: 1
      required: [claim]
      additionalProperties: false
    ClaimsQuery:
      type: object
      properties:
        name: {type: string, minLength: 1, maxLength: 255, format: text}
        state:
          enum: [active, expired, all]
        limit: {type: integer, minimum: 0, maximum: 2147483647}
        marker: {type: string, format: uuid}
        all_projects: {type: string, format: flag}
        project_id: {type: string, format: project-id}
      required: []
      additionalProperties: false
    EventsQuery:
      type: object
      properties:
        claim_id: {type: string, format: uuid}
        server_id: {type: string, format: uuid}
        limit: {type: integer, minimum: 0, maximum: 2147483647}
        marker: {type: string, format: uuid}
        all_projects: {type: string, format: flag}
        project_id: {type: string, format: project-id}
      required: []
      additionalProperties: false
    HeadroomQuery:
      type: object
      properties:
        project_id: {type: string, format: project-id}
      required: []
      additionalProperties: false
    MetricsQuery:
      type: object
      properties:
        headroom: {type: string, format: flag}
      required: []
      additionalProperties: false
