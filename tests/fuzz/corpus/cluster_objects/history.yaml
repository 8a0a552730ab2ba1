history:
  evidence:
  - {node: a, namespace: b, jobUID: c, time: "2027-01-15T07:59:00Z"}
  - {node: a, namespace: d, jobUID: e, time: "2027-01-15T07:58:00Z"}
  - {node: f, namespace: d, jobUID: e, time: "2027-01-15T07:58:00Z", cleared: true}
job: {metadata: {uid: g}, status: {avoidedNodes: [{name: f, reason: NodeSuspected, time: "2027-01-15T07:57:00Z"}]}}
