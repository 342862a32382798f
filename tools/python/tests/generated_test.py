"""A short run of the generator of functions."""

import generator


def test_generated_functions_agree_with_cpython():
    failed, refused = generator.run(300, first_seed=1_000_000)
    assert failed == 0
    assert refused < 30
