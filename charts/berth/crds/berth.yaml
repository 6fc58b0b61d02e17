---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: berthpolicies.berth.dev
spec:
  group: berth.dev
  scope: Cluster
  names:
    kind: BerthPolicy
    plural: berthpolicies
    singular: berthpolicy
    shortNames:
    - bp
    categories:
    - berth
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Priority
      type: integer
      jsonPath: .spec.priority
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Not-Ready
      type: string
      jsonPath: .spec.defaults.notReadySeconds
    - name: Unreachable
      type: string
      jsonPath: .spec.defaults.unreachableSeconds
    - name: Pool
      type: string
      jsonPath: .spec.defaults.pool
    - name: Pools
      type: string
      jsonPath: .status.conditions[?(@.type=="PoolsAvailable")].reason
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Where the pods of some namespaces run, and how long they wait on a failed node.
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              namespaces:
                type: array
                items:
                  type: string
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  maxLength: 63
                description: The namespaces that the policy covers. Leave it out for all that are in Berth's scope.
                minItems: 1
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 32
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      maxLength: 63
                    x-kubernetes-validations:
                    - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                      message: each key must be a valid label key
                    description: Labels that must all be present, with these values.
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label's key.
                          type: string
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          allOf:
                          - pattern: ^[^/]{0,253}(/.*)?$
                        operator:
                          description: How the label relates to the values.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: The values for In and NotIn.
                          type: array
                          items:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            maxLength: 63
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Requirements that must all hold.
                    maxItems: 16
                description: Chooses namespaces by label. With namespaces too, both must hold.
              priority:
                type: integer
                description: Policies are searched by falling priority, then by name. The default is 0.
                minimum: -2147483648
                maximum: 2147483647
              mode:
                type: string
                enum:
                - Enforce
                - Audit
                description: Enforce (the default) changes pods. Audit only reports what it would change.
              defaults:
                type: object
                properties:
                  notReadySeconds:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maximum: 31536000
                    x-kubernetes-validations:
                    - rule: type(self) in [int] || self == 'Unchanged'
                      message: write the seconds as a number with no unit or quotes, such as 60, or write Unchanged
                    description: Seconds that a pod stays on a node that reports itself not ready, or Unchanged.
                  unreachableSeconds:
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maximum: 31536000
                    x-kubernetes-validations:
                    - rule: type(self) in [int] || self == 'Unchanged'
                      message: write the seconds as a number with no unit or quotes, such as 60, or write Unchanged
                    description: Seconds that a pod stays on a node that has gone silent, or Unchanged.
                  authorSeconds:
                    type: object
                    properties:
                      min:
                        type: integer
                        description: The shortest wait that a pod's own spec may choose.
                        minimum: 0
                        maximum: 31536000
                      max:
                        type: integer
                        description: The longest wait that a pod's own spec may choose. An unlimited wait exceeds it.
                        minimum: 0
                        maximum: 31536000
                    x-kubernetes-validations:
                    - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                      message: min must not be above max
                    description: The waits that a pod's own spec may choose instead. Only one outside them is a conflict.
                  replaceAfterSeconds:
                    x-kubernetes-int-or-string: true
                    minimum: 15
                    maximum: 3600
                    x-kubernetes-validations:
                    - rule: type(self) in [int] || self == 'Never'
                      message: write the seconds as a number with no unit or quotes, such as 60, or write Never
                    description: Seconds that a node may be silent before a Deployment's pod gets a replacement, or Never. The pod itself stays. It needs the controller's job early-replacement.
                  holdEvictionSeconds:
                    x-kubernetes-int-or-string: true
                    minimum: 10
                    maximum: 600
                    x-kubernetes-validations:
                    - rule: type(self) in [int] || self == 'Never'
                      message: write the seconds as a number with no unit or quotes, such as 60, or write Never
                    description: The most seconds for which a drain's eviction of a Deployment's pod waits for its replacement, or Never. It needs the controller's job hold-evictions.
                  pool:
                    type: string
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                    maxLength: 253
                    description: The BerthPool to run in. An empty string opts out of a pool set further on.
                  nodeSelector:
                    type: object
                    maxProperties: 32
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      maxLength: 63
                    x-kubernetes-validations:
                    - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                      message: each key must be a valid label key
                    description: Node labels, added to the pool's. On the same key, these win.
                  nodeAffinity:
                    type: object
                    properties:
                      required:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label's key.
                              type: string
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              maxLength: 317
                              allOf:
                              - pattern: ^[^/]{0,253}(/.*)?$
                            operator:
                              description: How the label relates to the values.
                              type: string
                              maxLength: 12
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                            values:
                              description: The values for In and NotIn, or the one number, in quotes, for Gt and Lt.
                              type: array
                              items:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                maxLength: 63
                              maxItems: 64
                          required:
                          - key
                          - operator
                          x-kubernetes-validations:
                          - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                            message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                          - rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || size(self.values) == 0 || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))"
                            message: Gt and Lt take one value, of digits only
                        description: Expressions on a node's labels that must all hold. They are added to each of the pod's own required terms.
                        maxItems: 16
                      preferred:
                        type: array
                        items:
                          type: object
                          properties:
                            weight:
                              description: What a node gains by meeting the expressions, from 1 to 100.
                              type: integer
                              minimum: 1
                              maximum: 100
                            matchExpressions:
                              description: Expressions on a node's labels that must all hold.
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    maxLength: 317
                                    allOf:
                                    - pattern: ^[^/]{0,253}(/.*)?$
                                  operator:
                                    description: How the label relates to the values.
                                    type: string
                                    maxLength: 12
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                  values:
                                    description: The values for In and NotIn, or the one number, in quotes, for Gt and Lt.
                                    type: array
                                    items:
                                      type: string
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      maxLength: 63
                                    maxItems: 64
                                required:
                                - key
                                - operator
                                x-kubernetes-validations:
                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                  message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                - rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || size(self.values) == 0 || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))"
                                  message: Gt and Lt take one value, of digits only
                              minItems: 1
                              maxItems: 4
                          required:
                          - weight
                          - matchExpressions
                        description: Nodes that the scheduler favours. A pod with a preference gets no topology spread from Berth.
                        maxItems: 8
                    description: Expressions that a node must meet, or had better. It is taken whole, and an empty one opts out.
                  tolerations:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The key of the taints to tolerate. Empty means any key, and needs operator Exists.
                          type: string
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          maxLength: 317
                          allOf:
                          - pattern: ^[^/]{0,253}(/.*)?$
                        operator:
                          description: Equal (the default) compares the value. Exists takes any value.
                          type: string
                          enum:
                          - ""
                          - Equal
                          - Exists
                        value:
                          description: The value of the taints to tolerate.
                          type: string
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          maxLength: 63
                        effect:
                          description: The effect of the taints to tolerate. Empty means any effect.
                          type: string
                          maxLength: 16
                          enum:
                          - ""
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        tolerationSeconds:
                          description: How long a NoExecute taint is tolerated. Without it, for ever.
                          type: integer
                          minimum: 0
                          maximum: 31536000
                      x-kubernetes-validations:
                      - rule: "(has(self.operator) && self.operator == 'Exists') ? (!has(self.value) || self.value == '') : (has(self.key) && self.key != '')"
                        message: operator Exists takes no value, and any other needs a key
                      - rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')"
                        message: tolerationSeconds needs effect NoExecute
                      - rule: (has(self.effect) && self.effect.endsWith('NoSchedule')) || (has(self.value) && self.value != '') || (has(self.key) && !(self.key in ['', "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]))
                        message: "matches the not-ready or unreachable NoExecute taint: use notReadySeconds and unreachableSeconds"
                    description: Tolerations, added to the pool's.
                    maxItems: 32
                  strength:
                    type: string
                    enum:
                    - Required
                    - Preferred
                    - Allowed
                    description: Required (the default) sets nodeSelector. Preferred sets a preferred node affinity. Allowed adds only tolerations.
                  spread:
                    type: object
                    properties:
                      topologyKeys:
                        type: array
                        items:
                          type: string
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          allOf:
                          - pattern: ^[^/]{0,253}(/.*)?$
                        description: Node labels to spread a workload's pods over. Each gives a ScheduleAnyway topology spread constraint.
                        minItems: 1
                        maxItems: 4
                        x-kubernetes-list-type: set
                      labelKeys:
                        type: array
                        items:
                          type: string
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          allOf:
                          - pattern: ^[^/]{0,253}(/.*)?$
                        description: Pod labels whose values say which pods belong together, for an operator's pods. A pod with none of them is grouped by its owner's labels.
                        minItems: 1
                        maxItems: 8
                        x-kubernetes-list-type: set
                      relaxDuringOutage:
                        type: boolean
                        description: "While a node is down, sets nodeTaintsPolicy: Honor on a new pod's own DoNotSchedule constraints, so that a dead zone doesn't block it."
                    description: Keeps a workload's pods apart. It is taken whole, and an empty one opts out.
                  onConflict:
                    type: object
                    properties:
                      failover:
                        type: string
                        enum:
                        - Keep
                        - Override
                        - Deny
                        description: "For the pod's own wait: Keep it (the default), Override it, or Deny the pod."
                      placement:
                        type: string
                        enum:
                        - Keep
                        - Override
                        - Deny
                        description: "For the pod's own selector or affinity: Keep it (the default), Override it, or Deny the pod."
                    description: What to do when the pod's own spec asks for something else.
                description: Settings for every pod, where no matching component has set them.
              components:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Without match, the component is the pods whose app.kubernetes.io/name or app label is this name.
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 63
                    match:
                      description: "The pods of the component: those that meet every field of any one entry."
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all be present, with these values.
                            type: object
                            maxProperties: 32
                            additionalProperties:
                              type: string
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              maxLength: 63
                            x-kubernetes-validations:
                            - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                              message: each key must be a valid label key
                          matchExpressions:
                            description: Requirements that must all hold.
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  description: The label's key.
                                  type: string
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  maxLength: 317
                                  allOf:
                                  - pattern: ^[^/]{0,253}(/.*)?$
                                operator:
                                  description: How the label relates to the values.
                                  type: string
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                values:
                                  description: The values for In and NotIn.
                                  type: array
                                  items:
                                    type: string
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    maxLength: 63
                              required:
                              - key
                              - operator
                              x-kubernetes-validations:
                              - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                                message: In and NotIn need values; Exists and DoesNotExist take none
                            maxItems: 16
                          ownerKinds:
                            description: Kinds of the pod's controller, such as Job. Deployment names the pods of a Deployment's ReplicaSets.
                            type: array
                            items:
                              type: string
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              maxLength: 63
                            minItems: 1
                          requests:
                            description: Resources, any one of which is in the requests or limits of a container or init container.
                            type: array
                            items:
                              type: string
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              maxLength: 317
                              allOf:
                              - pattern: ^[^/]{0,253}(/.*)?$
                            minItems: 1
                        x-kubernetes-validations:
                        - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0) || has(self.ownerKinds) || has(self.requests)
                          message: a match entry must not be empty
                      minItems: 1
                      maxItems: 16
                    notReadySeconds:
                      description: Seconds that a pod stays on a node that reports itself not ready, or Unchanged.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 31536000
                      x-kubernetes-validations:
                      - rule: type(self) in [int] || self == 'Unchanged'
                        message: write the seconds as a number with no unit or quotes, such as 60, or write Unchanged
                    unreachableSeconds:
                      description: Seconds that a pod stays on a node that has gone silent, or Unchanged.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maximum: 31536000
                      x-kubernetes-validations:
                      - rule: type(self) in [int] || self == 'Unchanged'
                        message: write the seconds as a number with no unit or quotes, such as 60, or write Unchanged
                    authorSeconds:
                      description: The waits that a pod's own spec may choose instead. Only one outside them is a conflict.
                      type: object
                      properties:
                        min:
                          description: The shortest wait that a pod's own spec may choose.
                          type: integer
                          minimum: 0
                          maximum: 31536000
                        max:
                          description: The longest wait that a pod's own spec may choose. An unlimited wait exceeds it.
                          type: integer
                          minimum: 0
                          maximum: 31536000
                      x-kubernetes-validations:
                      - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                        message: min must not be above max
                    replaceAfterSeconds:
                      description: Seconds that a node may be silent before a Deployment's pod gets a replacement, or Never. The pod itself stays. It needs the controller's job early-replacement.
                      x-kubernetes-int-or-string: true
                      minimum: 15
                      maximum: 3600
                      x-kubernetes-validations:
                      - rule: type(self) in [int] || self == 'Never'
                        message: write the seconds as a number with no unit or quotes, such as 60, or write Never
                    holdEvictionSeconds:
                      description: The most seconds for which a drain's eviction of a Deployment's pod waits for its replacement, or Never. It needs the controller's job hold-evictions.
                      x-kubernetes-int-or-string: true
                      minimum: 10
                      maximum: 600
                      x-kubernetes-validations:
                      - rule: type(self) in [int] || self == 'Never'
                        message: write the seconds as a number with no unit or quotes, such as 60, or write Never
                    pool:
                      description: The BerthPool to run in. An empty string opts out of a pool set further on.
                      type: string
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                      maxLength: 253
                    nodeSelector:
                      description: Node labels, added to the pool's. On the same key, these win.
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        type: string
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        maxLength: 63
                      x-kubernetes-validations:
                      - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                        message: each key must be a valid label key
                    nodeAffinity:
                      description: Expressions that a node must meet, or had better. It is taken whole, and an empty one opts out.
                      type: object
                      properties:
                        required:
                          description: Expressions on a node's labels that must all hold. They are added to each of the pod's own required terms.
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The label's key.
                                type: string
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                maxLength: 317
                                allOf:
                                - pattern: ^[^/]{0,253}(/.*)?$
                              operator:
                                description: How the label relates to the values.
                                type: string
                                maxLength: 12
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Lt
                              values:
                                description: The values for In and NotIn, or the one number, in quotes, for Gt and Lt.
                                type: array
                                items:
                                  type: string
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  maxLength: 63
                                maxItems: 64
                            required:
                            - key
                            - operator
                            x-kubernetes-validations:
                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                              message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                            - rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || size(self.values) == 0 || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))"
                              message: Gt and Lt take one value, of digits only
                          maxItems: 16
                        preferred:
                          description: Nodes that the scheduler favours. A pod with a preference gets no topology spread from Berth.
                          type: array
                          items:
                            type: object
                            properties:
                              weight:
                                description: What a node gains by meeting the expressions, from 1 to 100.
                                type: integer
                                minimum: 1
                                maximum: 100
                              matchExpressions:
                                description: Expressions on a node's labels that must all hold.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      description: The label's key.
                                      type: string
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      maxLength: 317
                                      allOf:
                                      - pattern: ^[^/]{0,253}(/.*)?$
                                    operator:
                                      description: How the label relates to the values.
                                      type: string
                                      maxLength: 12
                                      enum:
                                      - In
                                      - NotIn
                                      - Exists
                                      - DoesNotExist
                                      - Gt
                                      - Lt
                                    values:
                                      description: The values for In and NotIn, or the one number, in quotes, for Gt and Lt.
                                      type: array
                                      items:
                                        type: string
                                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                        maxLength: 63
                                      maxItems: 64
                                  required:
                                  - key
                                  - operator
                                  x-kubernetes-validations:
                                  - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                    message: In, NotIn, Gt and Lt need values; Exists and DoesNotExist take none
                                  - rule: "!(self.operator in ['Gt', 'Lt']) || !has(self.values) || size(self.values) == 0 || (size(self.values) == 1 && self.values[0].matches('^[0-9]{1,18}$'))"
                                    message: Gt and Lt take one value, of digits only
                                minItems: 1
                                maxItems: 4
                            required:
                            - weight
                            - matchExpressions
                          maxItems: 8
                    tolerations:
                      description: Tolerations, added to the pool's.
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            description: The key of the taints to tolerate. Empty means any key, and needs operator Exists.
                            type: string
                            pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            maxLength: 317
                            allOf:
                            - pattern: ^[^/]{0,253}(/.*)?$
                          operator:
                            description: Equal (the default) compares the value. Exists takes any value.
                            type: string
                            enum:
                            - ""
                            - Equal
                            - Exists
                          value:
                            description: The value of the taints to tolerate.
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            maxLength: 63
                          effect:
                            description: The effect of the taints to tolerate. Empty means any effect.
                            type: string
                            maxLength: 16
                            enum:
                            - ""
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                          tolerationSeconds:
                            description: How long a NoExecute taint is tolerated. Without it, for ever.
                            type: integer
                            minimum: 0
                            maximum: 31536000
                        x-kubernetes-validations:
                        - rule: "(has(self.operator) && self.operator == 'Exists') ? (!has(self.value) || self.value == '') : (has(self.key) && self.key != '')"
                          message: operator Exists takes no value, and any other needs a key
                        - rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')"
                          message: tolerationSeconds needs effect NoExecute
                        - rule: (has(self.effect) && self.effect.endsWith('NoSchedule')) || (has(self.value) && self.value != '') || (has(self.key) && !(self.key in ['', "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]))
                          message: "matches the not-ready or unreachable NoExecute taint: use notReadySeconds and unreachableSeconds"
                      maxItems: 32
                    strength:
                      description: Required (the default) sets nodeSelector. Preferred sets a preferred node affinity. Allowed adds only tolerations.
                      type: string
                      enum:
                      - Required
                      - Preferred
                      - Allowed
                    spread:
                      description: Keeps a workload's pods apart. It is taken whole, and an empty one opts out.
                      type: object
                      properties:
                        topologyKeys:
                          description: Node labels to spread a workload's pods over. Each gives a ScheduleAnyway topology spread constraint.
                          type: array
                          items:
                            type: string
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            maxLength: 317
                            allOf:
                            - pattern: ^[^/]{0,253}(/.*)?$
                          minItems: 1
                          maxItems: 4
                          x-kubernetes-list-type: set
                        labelKeys:
                          description: Pod labels whose values say which pods belong together, for an operator's pods. A pod with none of them is grouped by its owner's labels.
                          type: array
                          items:
                            type: string
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            maxLength: 317
                            allOf:
                            - pattern: ^[^/]{0,253}(/.*)?$
                          minItems: 1
                          maxItems: 8
                          x-kubernetes-list-type: set
                        relaxDuringOutage:
                          description: "While a node is down, sets nodeTaintsPolicy: Honor on a new pod's own DoNotSchedule constraints, so that a dead zone doesn't block it."
                          type: boolean
                    onConflict:
                      description: What to do when the pod's own spec asks for something else.
                      type: object
                      properties:
                        failover:
                          description: "For the pod's own wait: Keep it (the default), Override it, or Deny the pod."
                          type: string
                          enum:
                          - Keep
                          - Override
                          - Deny
                        placement:
                          description: "For the pod's own selector or affinity: Keep it (the default), Override it, or Deny the pod."
                          type: string
                          enum:
                          - Keep
                          - Override
                          - Deny
                  required:
                  - name
                description: Settings for some pods. Matching components are searched as listed, before the defaults.
                maxItems: 128
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            description: Where the pods of some namespaces run, and how long they wait on a failed node.
            x-kubernetes-validations:
            - rule: (has(self.defaults) && (has(self.defaults.notReadySeconds) || has(self.defaults.unreachableSeconds) || has(self.defaults.pool) || has(self.defaults.nodeSelector) || has(self.defaults.nodeAffinity) || has(self.defaults.tolerations) || has(self.defaults.spread) || has(self.defaults.replaceAfterSeconds) || has(self.defaults.holdEvictionSeconds))) || (has(self.components) && self.components.exists(c, has(c.notReadySeconds) || has(c.unreachableSeconds) || has(c.pool) || has(c.nodeSelector) || has(c.nodeAffinity) || has(c.tolerations) || has(c.spread) || has(c.replaceAfterSeconds) || has(c.holdEvictionSeconds)))
              message: "the policy would do nothing: set notReadySeconds, unreachableSeconds, pool, nodeSelector, nodeAffinity, tolerations, spread, replaceAfterSeconds or holdEvictionSeconds"
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the resource that the condition describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                  required:
                  - type
                  - status
                description: Ready means that Berth has accepted the resource. The other conditions report on its effect.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              observedGeneration:
                type: integer
                description: The generation of the resource that Ready describes.
            description: What Berth has seen of a resource.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: berthpools.berth.dev
spec:
  group: berth.dev
  scope: Cluster
  names:
    kind: BerthPool
    plural: berthpools
    singular: berthpool
    shortNames:
    - bpool
    categories:
    - berth
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Nodes-Ready
      type: integer
      jsonPath: .status.ready
    - name: Cordoned
      type: integer
      jsonPath: .status.cordoned
    - name: Untainted
      type: integer
      jsonPath: .status.untainted
    - name: State
      type: string
      jsonPath: .spec.state
    - name: Drain
      type: string
      jsonPath: .status.conditions[?(@.type=="Drained")].reason
    - name: Pods-Left
      type: integer
      jsonPath: .status.podsRemaining
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: "A set of nodes: the labels that find them, and the taints that keep other pods off them."
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              nodeSelector:
                type: object
                maxProperties: 32
                additionalProperties:
                  type: string
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  maxLength: 63
                x-kubernetes-validations:
                - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                  message: each key must be a valid label key
                description: The labels of the pool's nodes. Pods placed in the pool select them.
                minProperties: 1
              taints:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: The taint's key.
                      type: string
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 317
                      allOf:
                      - pattern: ^[^/]{0,253}(/.*)?$
                    value:
                      description: The taint's value, if it has one.
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      maxLength: 63
                    effect:
                      description: What the taint does to pods that don't tolerate it.
                      type: string
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                  required:
                  - key
                  - effect
                  x-kubernetes-validations:
                  - rule: "!(self.key in [\"node.kubernetes.io/not-ready\", \"node.kubernetes.io/unreachable\", \"node.kubernetes.io/disk-pressure\", \"node.kubernetes.io/memory-pressure\", \"node.kubernetes.io/pid-pressure\", \"node.kubernetes.io/unschedulable\", \"node.kubernetes.io/network-unavailable\"])"
                    message: Kubernetes manages taints with this key itself
                description: The taints of the pool's nodes. Pods placed in the pool tolerate each of them.
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - key
                - effect
              enroll:
                type: object
                properties:
                  matchLabels:
                    type: object
                    maxProperties: 32
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      maxLength: 63
                    x-kubernetes-validations:
                    - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                      message: each key must be a valid label key
                    description: Labels that must all be present, with these values.
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The label's key.
                          type: string
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          allOf:
                          - pattern: ^[^/]{0,253}(/.*)?$
                        operator:
                          description: How the label relates to the values.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: The values for In and NotIn.
                          type: array
                          items:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            maxLength: 63
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Requirements that must all hold.
                    maxItems: 16
                description: Selects nodes that Berth gives the pool's labels and taints. Without it, Berth writes to no node.
              state:
                type: string
                enum:
                - Active
                - Cordoned
                - Drained
                description: Active (the default), Cordoned or Drained. Berth's controller keeps the pool's nodes so.
              drain:
                type: object
                properties:
                  timeoutSeconds:
                    type: integer
                    minimum: 0
                    description: After so long the drain reports TimedOut, and keeps trying. The default is 900, and 0 is never.
                    maximum: 31536000
                  deleteAfterSeconds:
                    type: integer
                    minimum: 0
                    description: So long after a node's drain begins, pods whose eviction is refused are deleted, whatever their budgets.
                    maximum: 31536000
                  deleteEmptyDirData:
                    type: boolean
                    description: Evict pods with an emptyDir volume, whose data is then lost.
                  force:
                    type: boolean
                    description: Evict pods that no controller would replace, or whose replacements would be refused.
                  gracePeriodSeconds:
                    type: integer
                    minimum: 0
                    description: Seconds that each pod gets to stop. The default is each pod's own.
                    maximum: 31536000
                  skipWaitForDeleteTimeoutSeconds:
                    type: integer
                    minimum: 0
                    description: A pod this long past its deletion time counts as gone, as on a dead node.
                    maximum: 31536000
                  parallel:
                    type: integer
                    minimum: 1
                    maximum: 10000
                    description: How many nodes to empty at a time. The default is 5.
                  surge:
                    type: boolean
                    description: Start the replacement first, for a pod that its Deployment can't spare. It is on, unless downtime is Allow.
                  whenNoRoom:
                    type: string
                    enum:
                    - Wait
                    - Evict
                    description: Wait leaves a pod whose replacement would not run, and Evict evicts it. The default is Wait, unless downtime is Allow.
                  downtime:
                    type: string
                    enum:
                    - Allow
                    - Avoid
                    - Never
                    description: Avoid (the default) holds a pod that its workload can't spare, for up to half the timeout. Never holds it without end. Allow leaves that to PodDisruptionBudgets.
                description: How pods leave under the state Drained.
              reservedFor:
                type: object
                properties:
                  namespaces:
                    type: array
                    items:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      maxLength: 63
                    description: The namespaces whose pods may enter the pool.
                    minItems: 1
                  namespaceSelector:
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        maxProperties: 32
                        additionalProperties:
                          type: string
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          maxLength: 63
                        x-kubernetes-validations:
                        - rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.matches('^[^/]{0,253}(/.*)?$'))
                          message: each key must be a valid label key
                        description: Labels that must all be present, with these values.
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The label's key.
                              type: string
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              maxLength: 317
                              allOf:
                              - pattern: ^[^/]{0,253}(/.*)?$
                            operator:
                              description: How the label relates to the values.
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            values:
                              description: The values for In and NotIn.
                              type: array
                              items:
                                type: string
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                maxLength: 63
                          required:
                          - key
                          - operator
                          x-kubernetes-validations:
                          - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                        description: Requirements that must all hold.
                        maxItems: 16
                    description: Chooses such namespaces by label. With namespaces too, either one admits.
                  mode:
                    type: string
                    enum:
                    - Enforce
                    - Audit
                    description: Enforce (the default) refuses other pods that could enter. Audit only warns of them.
                x-kubernetes-validations:
                - rule: has(self.namespaces) || has(self.namespaceSelector)
                  message: set namespaces or namespaceSelector
                - rule: "!has(self.namespaceSelector) || (has(self.namespaceSelector.matchLabels) && size(self.namespaceSelector.matchLabels) > 0) || (has(self.namespaceSelector.matchExpressions) && size(self.namespaceSelector.matchExpressions) > 0)"
                  message: namespaceSelector must not be empty
                description: Keeps the pods of all other namespaces out of the pool. It needs Berth's controller.
            description: "A set of nodes: the labels that find them, and the taints that keep other pods off them."
            required:
            - nodeSelector
            x-kubernetes-validations:
            - rule: "!has(self.enroll) || (has(self.enroll.matchLabels) && size(self.enroll.matchLabels) > 0) || (has(self.enroll.matchExpressions) && size(self.enroll.matchExpressions) > 0)"
              message: enroll must not be empty
            - rule: "!has(self.enroll) || self.nodeSelector.all(k, !k.matches('(^|[.])node-restriction[.]kubernetes[.]io/') && !(k in [\"node-role.kubernetes.io/control-plane\", \"node-role.kubernetes.io/master\"]))"
              message: a pool with enroll must not hand out a node-restriction.kubernetes.io label or a control-plane role
            - rule: "!has(self.reservedFor) || (has(self.taints) && self.taints.exists(t, t.effect != 'PreferNoSchedule'))"
              message: a pool with reservedFor needs a NoSchedule or NoExecute taint
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the resource that the condition describes.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                  required:
                  - type
                  - status
                description: Ready means that Berth has accepted the resource. The other conditions report on its effect.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              observedGeneration:
                type: integer
                description: The generation of the resource that Ready describes.
              nodes:
                type: integer
                minimum: 0
                description: The pool's member nodes.
              ready:
                type: integer
                minimum: 0
                description: Members that are Ready.
              cordoned:
                type: integer
                minimum: 0
                description: Members that are cordoned.
              untainted:
                type: integer
                minimum: 0
                description: Members that lack one or more of the pool's taints.
              podsRemaining:
                type: integer
                minimum: 0
                description: Under the state Drained, the pods that have yet to leave.
            description: What Berth has seen of the pool and its nodes.
