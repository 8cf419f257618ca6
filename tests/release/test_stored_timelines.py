"""Timelines that release 0.2.0 stored open whole."""

import json

from release import released
from tilelab.course import plots
from tilelab.replay.measurements import Samples


def test_version_2_samples_keep_every_span_and_still_draw(tmp_path):
    path = tmp_path / "samples.json"
    before = released.unpack("0.2.0", "samples.json", path)
    assert before["version"] == 2
    Samples.load(path).save(path)
    samples = Samples.load(path)
    assert samples.pinning.pin_ms == before["pinning"]["pin_ms"]
    for step, then in before["timelines"].items():
        now = json.loads(json.dumps(samples.timelines[int(step)].to_dict()))
        assert {key: now[key] for key in then} == then
    shown = plots.timeline_plot(samples.timelines[4])._repr_mimebundle_()
    assert "Copies use pageable memory" in shown["text/plain"]
    assert "By line" not in shown["text/html"]
