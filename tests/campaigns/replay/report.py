"""The figures of a replay, as a table and as a plot."""

import itertools
import statistics

from tests.campaigns.replay.azure import STEP


def figures(steps):
    fates = [fate for step in steps for fate in step.fates]
    halves = [fate for fate in fates if fate.half_built]
    return {
        "Batches built whole": sum(fate.whole for fate in fates),
        "Batches half built": len(halves),
        "Batches of which every create failed": sum(
            fate.sent and not fate.built for fate in fates
        ),
        "Batches refused at booking": sum(not fate.sent for fate in fates),
        "Servers built": sum(len(fate.built) for fate in fates),
        "Servers built in half-built batches": sum(len(fate.built) for fate in halves),
        "Creates accepted and then failed": sum(fate.failed_creates for fate in fates),
        "Mean % of vCPUs in use": _percent(step.used for step in steps),
        "Mean % of vCPUs in whole batches": _percent(s.used_by_whole for s in steps),
    }


def table(arms):
    """:param arms: the steps of each replay, by its title"""
    columns = [figures(steps) for steps in arms.values()]
    rows = [("", *arms)]
    rows += [(name, *(column[name] for column in columns)) for name in columns[0]]
    return "\n".join(
        f"{name:40}" + "".join(f"{cell:>16}" for cell in cells) for name, *cells in rows
    )


def plot(arms, path):
    import matplotlib
    from matplotlib import figure, ticker

    drawing = figure.Figure(figsize=(8, 4.2), layout="constrained")
    panels = drawing.subplots(
        2, len(arms), sharex=True, sharey="row", height_ratios=(2, 1)
    )
    for (title, steps), (use, halves) in zip(arms.items(), panels.T, strict=True):
        hours = [number * STEP / 3600 for number in range(len(steps) + 1)]
        whole = [100 * step.used_by_whole for step in steps]
        used = [100 * step.used for step in steps]
        counts = (sum(fate.half_built for fate in step.fates) for step in steps)
        use.stairs(whole, hours, fill=True, label="In whole batches")
        use.stairs(
            used, hours, baseline=whole, fill=True, label="In half-built batches"
        )
        use.set(title=title, ylim=(0, 100), xlim=(0, hours[-1]))
        so_far = list(itertools.accumulate(counts))
        halves.stairs(so_far, hours, baseline=None, color="C1", linewidth=2)
        halves.set(xlabel="Hours into the trace")
        halves.yaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))
    panels[0, 0].set(ylabel="% of vCPUs in use")
    panels[1, 0].set(ylabel="Half-built\nbatches so far")
    panels[0, 0].legend(loc="lower right")
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "replay"}):
        drawing.savefig(path, format="svg", metadata={"Date": None})


def _percent(shares):
    return round(100 * statistics.mean(shares), 1)
