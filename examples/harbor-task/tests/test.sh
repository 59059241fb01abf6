#!/bin/sh
# Like most tasks' tests, it exits 0 either way. Only the reward file tells.
if [ "$(cat /app/sum.txt 2>/dev/null)" = 100 ]; then reward=1; else reward=0; fi
echo "$reward" > /logs/verifier/reward.txt
