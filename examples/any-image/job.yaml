# No framework and no Python: two learners fit y = 2a - 3b with awk, and swap gradients over HTTP.
# Learner 1 has no row with b and learner 2 none with a, so neither could find both coefficients alone.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: any-image
spec:
  image: docker.io/library/busybox:1.36
  learners: 2
  completeOn: Leader  # learner 2 serves its gradients until it is stopped
  script: |
    peers=$(echo "$FFDL_PEERS" | tr , ' ')
    served=$(mktemp -d)
    httpd -f -h "$served" -p "$(echo "$peers" | cut -d' ' -f"$LEARNER_ID"):8080" &
    seq 0 20 | awk -v id="$LEARNER_ID" '{x = $1 / 10 - 1; a = id == 1 ? x : 0; b = x - a; print a, b, 2 * a - 3 * b}' >rows

    a=0 b=0
    for step in $(seq 12); do
      awk -v a="$a" -v b="$b" '{miss = a * $1 + b * $2 - $3; da += miss * $1; db += miss * $2}
                               END {print da / NR, db / NR}' rows >"$served/draft"
      mv "$served/draft" "$served/$step"
      for peer in $peers; do
        until wget -q -O - "http://$peer:8080/$step" 2>/dev/null; do sleep 0.05; done
      done >gradients
      set -- $(awk -v a="$a" -v b="$b" '{a -= 2 * $1; b -= 2 * $2} END {print a, b}' gradients)
      a=$1 b=$2
      echo "{\"step\": $step, \"totalSteps\": 12, \"a\": $a, \"b\": $b}" >>"$FFDL_METRICS_FILE"
    done

    echo "a = $a, b = $b"
    [ "$LEARNER_ID" = 1 ] || wait
    awk -v a="$a" -v b="$b" 'BEGIN {exit (a - 2) * (a - 2) + (b + 3) * (b + 3) > 1e-6}'
