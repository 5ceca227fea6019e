apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.fleet.example.com}
spec:
  group: fleet.example.com
  scope: Namespaced
  names: {plural: boats, kind: Boat, shortNames: [bt], categories: [all]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.oars, statusReplicasPath: .status.oars, labelSelectorPath: .status.selector}
    selectableFields: [{jsonPath: .spec.colour}, {jsonPath: .spec.oars}]
    additionalPrinterColumns:
    - {name: Colour, type: string, jsonPath: .spec.colour}
    - {name: Oars, type: integer, jsonPath: .spec.oars, priority: 1}
    - {name: Crew, type: string, jsonPath: ".spec.crew[*].name"}
    - {name: Launched, type: date, jsonPath: .spec.launched}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [hull]
            x-kubernetes-validations:
            - {rule: "!has(self.crew) || size(self.crew) <= self.oars + 2", message: too many aboard, fieldPath: .crew, reason: FieldValueForbidden}
            properties:
              hull: {type: string, pattern: "^[a-z]+$", maxLength: 20, x-kubernetes-validations: [{rule: self == oldSelf}]}
              colour: {type: string, enum: [red, green], default: red}
              oars: {type: integer, format: int32, minimum: 0, maximum: 1000, default: 2}
              draught: {type: number, exclusiveMinimum: true, minimum: 0}
              launched: {type: string, format: date-time}
              berth: {x-kubernetes-int-or-string: true}
              motto: {type: string, nullable: true}
              flags: {type: array, x-kubernetes-list-type: set, maxItems: 3, items: {type: string}}
              route: {type: array, items: {type: string, minLength: 1}}
              stores: {type: object, maxProperties: 2, additionalProperties: {type: integer}}
              engine: {type: object, x-kubernetes-map-type: atomic, default: {}, properties: {power: {type: integer, default: 5}, fuel: {type: string}}}
              notes: {type: object, x-kubernetes-preserve-unknown-fields: true}
              cargo: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              crew:
                type: array
                maxItems: 10
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, rank: {type: string, default: hand}}}
          status:
            type: object
            properties: {oars: {type: integer}, selector: {type: string}, phase: {type: string, enum: [Moored, Sailing]}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: harbours.fleet.example.com}
spec:
  group: fleet.example.com
  scope: Cluster
  names: {plural: harbours, kind: Harbour}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - name: v2beta1
    served: true
    storage: false
    deprecated: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {depth: {type: integer, default: 3}, berths: {type: array, items: {type: string}}}}
          status: {type: object, properties: {open: {type: boolean}}}
