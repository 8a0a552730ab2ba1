flavor: {nodeLabels: {a: b}, tolerations: [{key: a, operator: Exists}]}
workload:
  metadata: {name: a}
  spec: {queueName: q, podSets: [{name: learner, count: 1}]}
  status:
    conditions: [{type: Admitted, status: "True"}, {type: QuotaReserved, status: "True"}]
    admission: {podSetAssignments: [{name: learner, count: 1, flavors: {cpu: a}, topologyAssignment: {}}]}
    admissionChecks: [{name: c, state: Pending, podSetUpdates: [{name: learner, nodeSelector: {c: d}, labels: {e: f}, annotations: {g: h}}]}]
