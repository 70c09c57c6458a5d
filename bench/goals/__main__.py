"""Whether a model that is given only the tools and a user's request gets it right. Run: python -m bench.goals --help"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bench.goals.goals import GOALS
from bench.goals.players import Agent, Endpoint
from bench.goals.trial import attempt


def wrong_calls(trial: dict) -> list[dict]:
    return [one for one in trial["calls"] if one["is_wrong"]]


def report(trial: dict) -> str:
    outcome = "reached" if trial["is_reached"] else "NOT REACHED"
    lines = [f"{trial['goal']}: {outcome}, {len(trial['calls'])} calls, {len(wrong_calls(trial))} wrong"]
    for call in wrong_calls(trial):
        lines += [f"  {call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}", f"    {call['answer']!r}"]
    return "\n".join([*lines, *filter(None, [trial["trouble"]])])


def total(trials: list[dict]) -> str:
    calls, wrong = (sum(len(of(one)) for one in trials) for of in (lambda one: one["calls"], wrong_calls))
    reached = f"{sum(one['is_reached'] for one in trials)} of {len(trials)} goals reached"
    return f"{reached}; {calls - wrong} of {calls} calls valid" + (f" ({1 - wrong / calls:.1%})" if calls else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", nargs="*", metavar="GOAL", help=f"Default: all of {', '.join(GOALS)}.")
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--endpoint", metavar="URL", help="OpenAI-compatible, ending in /v1. Its key: OPENAI_API_KEY.")
    who.add_argument("--agent", metavar="ROLE", help="claude, codex, gemini, opencode or a command, as in the harness.")
    parser.add_argument("--model", help="The endpoint's.")
    parser.add_argument("--jobs", type=int, default=1, help="Goals at a time.")
    parser.add_argument("--minutes", type=float, default=10, help="For each goal.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Keep every call and its answer there.")
    args = parser.parse_args()
    if unknown := set(args.goals) - set(GOALS):
        parser.error(f"no goal is named {', '.join(unknown)}. They are: {', '.join(GOALS)}")
    if bool(args.endpoint) != bool(args.model):
        parser.error("--endpoint and --model go together. An agent's model is part of its name: claude:opus")

    player, trials = Endpoint(args.endpoint, args.model) if args.endpoint else Agent(args.agent), []
    with ProcessPoolExecutor(args.jobs, max_tasks_per_child=1) as pool:
        for trial in pool.map(partial(attempt, player=player, seconds=args.minutes * 60), args.goals or GOALS):
            trials.append(trial)
            print(report(trial), flush=True)
            if args.json:
                args.json.write_text(json.dumps(trials, indent=1))
    print(total(trials))
    sys.exit(not all(one["is_reached"] for one in trials))


if __name__ == "__main__":
    main()
