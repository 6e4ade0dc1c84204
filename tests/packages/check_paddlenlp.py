"""PaddleNLP 3.0.0b4, unchanged: small models from a config generate, train, resume and export."""

import numpy as np
import pytest
from paddlenlp import transformers
from paddlenlp.trainer import Trainer, TrainingArguments

import paddle

SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
STEADY = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
TOKENS = np.random.default_rng(0).integers(3, 50, (8, 6))


def bert():
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        return transformers.BertForSequenceClassification(transformers.BertConfig(**SMALL, **STEADY, num_labels=2))


@pytest.mark.parametrize("family", ["GPT", "Llama"])
def test_generates_the_likeliest_tokens(family):
    paddle.seed(0)
    config = getattr(transformers, f"{family}Config")(**SMALL, initializer_range=0.5)
    model = getattr(transformers, f"{family}ForCausalLM")(config)
    model.eval()
    prompt = text = paddle.to_tensor(TOKENS[:2])
    for _ in range(4):
        logits = model(text, return_dict=True).logits
        text = paddle.concat([text, logits[:, -1].argmax(-1, keepdim=True)], 1)
    for how in ({"decode_strategy": "greedy_search"}, {"decode_strategy": "sampling", "top_k": 1}):
        new, _ = model.generate(
            prompt, attention_mask=paddle.ones_like(prompt), max_new_tokens=4, eos_token_id=99, **how
        )
        assert new.tolist() == text[:, 6:].tolist()


class InOrder(Trainer):
    """The stock Trainer does not repeat its shuffle when it resumes."""

    def _get_train_sampler(self):
        return paddle.io.BatchSampler(self.train_dataset, batch_size=self.args.per_device_train_batch_size)


def trained(folder, checkpoint=None):
    model = bert()
    examples = [{"input_ids": row, "labels": np.int64(row[0] % 2)} for row in TOKENS]
    arguments = TrainingArguments(
        str(folder),
        do_train=True,
        device="cpu",
        max_steps=8,
        save_steps=3,
        logging_steps=1,
        learning_rate=0.02,
        per_device_train_batch_size=4,
        disable_tqdm=True,
        report_to="none",
    )
    trainer = InOrder(model, args=arguments, train_dataset=examples, eval_dataset=examples)
    before = trainer.evaluate()["eval_loss"]
    trainer.train(checkpoint)
    assert trainer.evaluate()["eval_loss"] < before
    return model


def test_trainer_resumes_to_the_same_weights(tmp_path):
    whole = trained(tmp_path / "whole").state_dict()
    resumed = trained(tmp_path / "resumed", str(tmp_path / "whole" / "checkpoint-3")).state_dict()
    for name, weight in whole.items():
        np.testing.assert_allclose(resumed[name].numpy(), weight.numpy(), atol=1e-6)


def test_saves_and_exports(tmp_path):
    model, tokens = trained(tmp_path / "run"), paddle.to_tensor(TOKENS)
    model.eval()
    expected = model(tokens).numpy()
    model.save_pretrained(str(tmp_path))
    again = type(model).from_pretrained(str(tmp_path))
    transformers.export_model(again, [paddle.static.InputSpec([None, None], "int64")], str(tmp_path))
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "model"))(tokens).numpy(), expected, atol=1e-6)
