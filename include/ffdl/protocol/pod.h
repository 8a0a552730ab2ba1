// The layout of a pod. Its containers are the init container `ffdl-install` (`ffdl-agent install RUN_DIR`),
// `learner` (`AGENT_PATH run -- COMMAND...`, or `AGENT_PATH script TEXT`) and `ffdl-helper`.
// A load or store pod has only `ffdl-helper`.
#pragma once

#define RUN_DIR "/ffdl" // an emptyDir of all three: the agent, its socket and records, and launchers' files
#define AGENT_PATH RUN_DIR "/bin/ffdl-agent"
// A copy of the kubelet's /etc/hosts, in RUN_DIR. Where it is mounted as the learner's /etc/hosts, the helper
// adds the peers to it, and nothing waits for DNS.
#define HOSTS_FILE_NAME "hosts"
#define HELPER_STATE_DIR "/var/lib/ffdl" // an emptyDir of the helper alone
#define JOB_DIR "/job"                   // an emptyDir, or this job's folder in the workspace
#define MODEL_FOLDER "model-code"        // in it, for the code
#define HELPER_SETUP_VARIABLE "FFDL_SETUP"
#define HELPER_SETUP_VERSION 1 // also that of a setup with no `version`
// The helper also gets FFDL_POD_NAME, which ends with the pod's ordinal, and FFDL_POD_UID. The learner
// gets FFDL_GRACE_SECONDS and every variable that is the same for all pods and attempts. The helper works
// out the rest (LEARNER_ID, NUM_LEARNERS, FFDL_RANK, FFDL_ATTEMPT, FFDL_METRICS_FILE, LOG_DIR and the
// launcher's), and the agent sets those that the container does not have already, and adds MODEL_DIR to
// PYTHONPATH.
