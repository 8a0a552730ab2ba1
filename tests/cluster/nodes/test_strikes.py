"""Stock scripts are struck at seeded moments, and must end with the weights of an undisturbed run, bit for bit.

`tests/run strikes` runs them all. FFDL_SEED picks the order and the moments, FFDL_VARIANTS some of the examples, and
`-k` one of the rounds.
"""

import os
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from strike_kit import SAVE_STEPS, VARIANTS, Run
from strikes import KINDS, NodeCut, Striker

pytest_plugins = ["azure_kit"]

SEED = int(os.environ.get("FFDL_SEED", 1))
CHOSEN = os.environ.get("FFDL_VARIANTS", ",".join(VARIANTS)).split(",")

# Each example gets these strikes.
ROUNDS = {
    "s3_first": ("s3", "kill kill kill delete delete delete cut suspend"),
    "s3_early": ("s3", "kill kill kill delete delete cut suspend"),
    "azure": ("azure", "kill kill delete delete cut suspend"),
    "volume": ("volume", "kill kill delete cut suspend"),
    "workspace": ("workspace", "kill kill delete cut suspend"),
    "no_store_early": ("none", "kill kill delete cut suspend"),
}
COLUMNS = ("runs", "strikes", *KINDS, "mid-save", "from 0", "mismatches", "failed")


@pytest.fixture(scope="module")
def tallies():
    by_variant = defaultdict(Counter)
    yield by_variant
    print(f"\n\n{f'FFDL_SEED={SEED}':<14}", *(f"{column:>10}" for column in COLUMNS))
    for name, tally in (*by_variant.items(), ("all", sum(by_variant.values(), Counter()))):
        print(f"{name:<14}", *(f"{tally[column]:>10}" for column in COLUMNS))


@pytest.fixture(scope="module")
def undisturbed():
    """Maps a variant and a number of steps to the digest of its weights."""
    return {}


@pytest.fixture
def new_run(kube, cluster, host_folder):
    if not cluster.has_stand_ins():
        pytest.skip("only the processes of stand-in nodes are within reach")
    return lambda name, *details: Run(kube, cluster.tools / "trainers", host_folder / name, *details)


@pytest.fixture
def strike_side_by_side(new_run, open_store, undisturbed, tallies):
    def run_undisturbed(variants, steps):
        missing = [variant for variant in variants if (variant, steps) not in undisturbed]
        runs = [new_run(f"calm-{variant}", variant, open_store("s3"), steps) for variant in missing]
        for run in runs:
            run.submit()
        for run in runs:
            undisturbed[run.variant, steps] = run.finish()[1]

    def judge(striker):
        run = striker.run
        is_mismatch = striker.weights not in (None, undisturbed[run.variant, run.steps])
        if is_mismatch:
            striker.problems.append("the weights are not those of the undisturbed run")
        if striker.weights and not any(strike.open_file for strike in striker.strikes):
            striker.problems.append("no strike landed in mid-save")
        tallies[run.variant].update(striker.tally(), mismatches=is_mismatch)
        print(f"\n{run.variant}: {'FAILED' if striker.problems else 'same weights'}", *striker.story(), sep="\n  ")
        return [f"{run.variant}: {problem}" for problem in striker.problems]

    def strike(variants, store_kind, kinds, saves, seed, node_cut=None, **options):
        store, steps = open_store(store_kind), saves * SAVE_STEPS
        run_undisturbed(variants, steps)
        runs = [new_run(variant, variant, store, steps) for variant in variants]
        strikers = [Striker(run, kinds, seed, node_cut, **options) for run in runs]
        with ThreadPoolExecutor(len(strikers)) as pool:
            work = [pool.submit(striker.see_through) for striker in strikers]
            if node_cut:
                node_cut.carry_out()
        for each in work:
            each.result()
        if problems := [problem for striker in strikers for problem in judge(striker)]:
            pytest.fail("\n".join([f"with FFDL_SEED={SEED}:", *problems]), pytrace=False)

    return strike


@pytest.mark.timeout(900)
def test_a_few_strikes_change_no_weight(strike_side_by_side):
    strike_side_by_side(["huggingface", "torch-save"], "s3", ["kill", "delete"], saves=9, seed=SEED)


@pytest.mark.strikes
@pytest.mark.disruptive
@pytest.mark.timeout(3600)
@pytest.mark.chart(nodeLostSeconds=2)
@pytest.mark.parametrize("name", ROUNDS)
def test_a_round_of_strikes_changes_no_weight(strike_side_by_side, disrupt, name):
    assert set(CHOSEN) <= set(VARIANTS), f"FFDL_VARIANTS takes some of {','.join(VARIANTS)}"
    seed, (store_kind, kinds) = f"{SEED} {name}", ROUNDS[name]
    kinds = kinds.split()
    order = random.Random(seed)
    order.shuffle(kinds)
    # Three kills in a row move a job off its node, and the cut would then miss it.
    while kinds[: kinds.index("cut")].count("kill") >= 3:
        order.shuffle(kinds)
    node_cut = NodeCut(disrupt, CHOSEN, seed)
    strike_side_by_side(CHOSEN, store_kind, kinds, saves=24, seed=seed, node_cut=node_cut, is_early="early" in name)
