from ccgan_tf.config.fields import parse_duration


def test_durations():
    assert [parse_duration(t, "x") for t in ("90s", "1.5M", "1h30m", "2 min")] == [
        90,
        90,
        5400,
        120,
    ]
