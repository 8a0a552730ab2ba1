// What the operator tells the agent about the command, and how the two learn an image's ENTRYPOINT. The
// program that records that includes this too, so it holds macros alone.
#pragma once

#define ENTRYPOINT_CONTAINER "ffdl-entrypoint"
#define ENTRYPOINT_DIR "/ffdl" // where that container has the learner's RUN_DIR
#define ENTRYPOINT_RECORDER_NAME "bin/ffdl-entrypoint"
#define ENTRYPOINT_RECORD_NAME "entrypoint" // its words, each ended by a NUL
// Given in place of the job's `args`, so that the image's CMD is dropped, even where there is no ENTRYPOINT.
#define ENTRYPOINT_ARGS_MARK ENTRYPOINT_DIR "/" ENTRYPOINT_RECORDER_NAME

// Where the command starts, if not in $MODEL_DIR; "." is the image's own folder.
#define WORK_DIR_VARIABLE "FFDL_WORK_DIR"
// The volumes that outlast the pod, a mount path to a line.
#define LASTING_DIRS_VARIABLE "FFDL_LASTING_DIRS"
// The variables of `env` whose values have a $(NAME), a name to a line.
#define REFERRING_VARIABLE "FFDL_REFERRING"
