# shellcheck shell=sh
# A stand-in for sharded training that costs almost no CPU. Each learner saves a shard, and once all have, learner 1
# marks the save as whole and deletes old ones. Its journal is in $notes.
notes=$DATA_DIR/$NAME

finish() {
  if [ "$LEARNER_ID" = 1 ]; then
    [ "$FATE" != fails ] || { echo "ValueError: as it was told" && exit 7; }
    [ "$FATE" != retries ] || ! mkdir "$notes/failed" || { echo "ValueError: once" && exit 8; }
  fi
  echo "$step" >"$RESULT_DIR/done-$LEARNER_ID"
  exit 0
}

pause() {
  [ ! -e "$notes/end" ] || finish
  [ ! -e "$DATA_DIR/faulty-$NODE_NAME" ] || { echo "RuntimeError: $(cat "$DATA_DIR/error")" && exit 1; }
  sleep "$1"
}

save() {
  folder=$CHECKPOINT_DIR/$(printf %06d "$step")
  mkdir -p "$folder"
  { echo "$FFDL_ATTEMPT" && head -c 100000 /dev/urandom; } >"$folder/shard-$LEARNER_ID"
  echo >>"$notes/barrier-$FFDL_ATTEMPT-$step"
  until [ "$(wc -l <"$notes/barrier-$FFDL_ATTEMPT-$step")" = "$NUM_LEARNERS" ]; do pause 0.2; done
  [ "$LEARNER_ID" = 1 ] || return 0
  echo "$step $FFDL_ATTEMPT $NUM_LEARNERS" >"$folder/draft"
  mv "$folder/draft" "$folder/whole"
  rm -rf "${CHECKPOINT_DIR:?}/$(printf %06d $((step - 2 * SAVE_STEPS)))"
}

step=0
for marker in "$CHECKPOINT_DIR"/*/whole; do [ ! -e "$marker" ] || newest=$marker; done
if [ -n "${newest:-}" ]; then
  read -r step writer shards <"$newest"
  for shard in $(seq "$shards"); do
    [ "$(head -n 1 "${newest%/*}/shard-$shard")" = "$writer" ] ||
      echo "attempt $FFDL_ATTEMPT gave learner $LEARNER_ID a save of step $step without shard $shard" >>"$notes/torn"
  done
fi
echo "$FFDL_ATTEMPT $LEARNER_ID $step" >>"$notes/starts"

while [ "$step" -lt "$STEPS" ]; do
  pause 0.6
  step=$((step + 1))
  [ $((step % SAVE_STEPS)) != 0 ] || save
  [ "$LEARNER_ID" = 1 ] || continue
  echo "$step" >>"$notes/steps-$FFDL_ATTEMPT"
  echo "{\"step\": $step, \"loss\": 1}" | tee -a "$FFDL_METRICS_FILE"
done
finish
