"""What 1.x offered beside its main API."""

from paddle._core.importer import lazy

__getattr__ = lazy(
    __name__,
    {
        "paddle.fluid.contrib.layers": """BasicGRUUnit BasicLSTMUnit basic_gru basic_lstm batch_fc bilateral_slice
            correlation ctr_metric_bundle
            fused_elemwise_activation fused_embedding_seq_pool match_matrix_tensor multiclass_nms2 partial_concat
            partial_sum rank_attention sequence_topk_avg_pooling shuffle_batch tdm_child tdm_sampler tree_conv
            var_conv_2d""",
        "paddle.fluid.contrib.decoder.beam_search_decoder": "BeamSearchDecoder InitState StateCell TrainingDecoder",
        "paddle.fluid.contrib.extend_optimizer": "extend_with_decoupled_weight_decay",
        "paddle.fluid.contrib.memory_usage_calc": "memory_usage",
        "paddle.fluid.contrib.op_frequence": "op_freq_statistic",
        "paddle.fluid.contrib.reader": "distributed_batch_reader",
    },
)
