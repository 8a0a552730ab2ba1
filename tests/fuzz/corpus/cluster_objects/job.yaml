job:
  metadata: {name: a-2, labels: {a: b}, annotations: {ffdl.dev/rerun-of: a, ffdl.dev/first-checkpoint-from: "{}"}}
  spec: {image: i, script: s, suspend: true, after: [{name: b}], checkpoint: {from: {job: {name: b}}}}
  status:
    phase: Running
    attempt: 2
    attempts: [{number: 1, reason: NodeLost}, {number: 2, reason: Hung}]
    goodput: {updateTime: "2027-01-15T07:00:00Z", seconds: {training: 90, repeated: 5}, spareSeconds: 1, gpuSeconds: 99}
