# Gives the gate stowage/plan to the new pods of the controllers that the mover names on its own pod.
# Admission has no clock, so that pod's readiness stands in for an expiry.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: stowage-steering
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
    - name: the-mover-lives
      expression: params.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
    - name: a-replacement-or-the-movers-probe
      expression: >-
        request.operation == 'CREATE'
          ? !has(object.spec.nodeName)
            && !object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'stowage/plan')
            && object.metadata.?ownerReferences.orValue([]).exists(owner,
                 owner.uid in params.metadata.?annotations['stowage/moving-owners'].orValue('').split(' '))
          : object.metadata.uid == params.metadata.uid
            && object.metadata.?annotations['stowage/probe'].orValue('') == '?'
  mutations:
    # The answer to the probe, a dry run, shows the mover which announcement is in force.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          request.operation == 'CREATE'
            ? (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}])
              + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
              + [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'stowage/plan'}},
                 JSONPatch{op: 'add', path: '/metadata/annotations/stowage~1gated-by-policy', value: 'true'}]
            : [JSONPatch{op: 'add', path: '/metadata/annotations/stowage~1probe',
                         value: params.metadata.?annotations['stowage/moving-owners'].orValue('')}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: stowage-steering
spec:
  policyName: stowage-steering
  paramRef:
    namespace: stowage
    selector:
      matchLabels:
        app.kubernetes.io/name: stowage
        app.kubernetes.io/component: rebalance
    parameterNotFoundAction: Allow
