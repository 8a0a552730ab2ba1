pod: {}
noPod: true
event: {reason: FailedCreate, message: 'create Pod a-0 in StatefulSet a failed error: pods "a-0" is forbidden: exceeded quota: q'}
workload: {status: {conditions: [{type: Evicted, status: "True", reason: Preempted}]}}
