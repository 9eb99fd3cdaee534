#!/usr/bin/env bash
# Runs an experiment on Slurm: an array with one task per shard, then a job that merges them. See docs/long-runs.md.
set -euo pipefail

usage="usage: $0 CONFIG OUT SHARDS [sbatch options...]
The options go to both jobs. The binary is \$DIVLAB, or else divlab. Run the same command again to resume."

fail() {
    printf 'error: %s\n' "$1" >&2
    exit 2
}

if [[ ${1-} == -h || ${1-} == --help ]]; then
    echo "$usage"
    exit
fi
[[ $# -ge 3 && $1 == [!-]* && $2 == [!-]* ]] || fail "give CONFIG, OUT and SHARDS first"$'\n'"$usage"
config=$1 out=$2 shards=$3
shift 3
[[ $shards =~ ^([1-9][0-9]{0,3}|10000)$ ]] || fail "SHARDS is a number from 1 to 10000, not '$shards'"
for option; do
    [[ $option != -a* && $option != --array* ]] || fail "leave out $option: SHARDS sets the array"
done
divlab=$(type -P "${DIVLAB:-divlab}") || fail "cannot find ${DIVLAB:-divlab}; set DIVLAB to the binary's path"
command -v sbatch >/dev/null || fail "cannot find sbatch; run this on a node that can submit Slurm jobs"

# A bad config stops here, not after hours in the queue.
"$divlab" experiment "$config" --out "$out" --dry-run

mkdir -p "$out/logs"
out=$(realpath "$out")
logs=${out//%/%%}/logs
# With exec, Slurm's signals reach divlab itself, which then records the replies in flight.
run="exec $(printf '%q ' "$(realpath -s "$divlab")" experiment "$(realpath -s "$config")" --out "$out")"

# Jobs are named after their folder, so that a second submission queues behind the first and meets none of its locks.
name=divlab-$(cksum <<<"$out" | cut -d ' ' -f 1)
earlier=$(squeue --me --all --noheader --name="$name" --format=%F | sort -u | paste -s -d : -)

# submit COMMAND [sbatch options...] prints the job's id. Of two like options, sbatch takes the later.
submit() {
    printf '#!/usr/bin/env bash\n%s\n' "$1" |
        sbatch --requeue --open-mode=append "${@:2}" --job-name="$name" --parsable | cut -d ';' -f 1
}

array=$(submit "$run --shard \"\$SLURM_ARRAY_TASK_ID/$shards\"" --output="$logs/shard-%a.log" --signal=B:TERM@120 \
    ${earlier:+"--dependency=afterany:$earlier"} "$@" --array="0-$((shards - 1))")
printf '\nShards: job array %s%s\n' "$array" "${earlier:+, queued behind ${earlier//:/, }}"

# afterany waits for a requeued task, and is met by one that failed or was cancelled; afterok would then never be.
merge=$(submit "$run --offline" --output="$logs/merge.log" "$@" --dependency="afterany:$array")
printf 'Merge:  job %s\nLogs:   %s\nStop:   scancel --name=%s\n' "$merge" "$out/logs" "$name"
