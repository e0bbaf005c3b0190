"""The `report` command: the page of a run as it stands now."""

from collections.abc import Sequence
from pathlib import Path

from ccgan_tf.base import outputs
from ccgan_tf.commands.evaluate import score_runs
from ccgan_tf.config.command_options import EvaluateOptions, ReportOptions
from ccgan_tf.data import sources
from ccgan_tf.results.report.page import write_report
from ccgan_tf.run import Run


def report(runs: Sequence[Run], options: ReportOptions) -> Path:
    out, settings = Path(options.out), runs[0].settings
    outputs.check(out, options.overwrite)
    scored = score_runs(runs, EvaluateOptions(data_dir=options.data_dir))
    gone = not options.data_dir and sources.is_gone(settings.config)
    dataset = None if gone else sources.reload(settings, options.data_dir)
    write_report(out, scored, dataset, options.overwrite)
    return out
