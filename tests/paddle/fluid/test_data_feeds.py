import pytest

from paddle import fluid


def test_a_data_generator_writes_each_slot_after_its_length(capsys):
    class Words(fluid.incubate.data_generator.MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: [[("words", [7, 8, 9]), ("label", [1])]]

    Words().run_from_memory()
    assert capsys.readouterr().out == "3 7 8 9 1 1\n"


def test_a_data_feed_description_is_edited_as_text(tmp_path):
    (path := tmp_path / "feed.proto").write_text('batch_size: 2 multi_slot_desc { slots { name: "words" } }')
    feed = fluid.DataFeedDesc(path)
    feed.set_batch_size(8), feed.set_use_slots(["words"])
    expected = 'batch_size: 8 multi_slot_desc { slots { name: "words" is_used: true } } pipe_command: "cat"'
    assert feed.desc().split() == expected.split()
    with pytest.raises(ValueError, match="no slot named 'label'"):
        feed.set_dense_slots(["label"])
