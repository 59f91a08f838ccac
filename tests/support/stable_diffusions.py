"""Small random pipelines with the parts of Stable Diffusion 1, 2 and XL, saved by diffusers itself."""

import string

import diffusers
import torch
import transformers

BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}


def pipeline(version):
    torch.manual_seed(0)
    pieces = ["<|startoftext|>", *(letter + end for letter in string.ascii_lowercase for end in ("", "</w>"))]
    vocabulary = {piece: number for number, piece in enumerate([*pieces, "<|endoftext|>"])}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=24)
    text = transformers.CLIPTextConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=16,
        projection_dim=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=24,
        bos_token_id=0,
        eos_token_id=len(pieces),
    )
    unet = {
        "sample_size": 64,
        "block_out_channels": (16, 32),
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        "layers_per_block": 1,
        "norm_num_groups": 4,
        "attention_head_dim": 2 if version == "1" else (2, 4),
        "use_linear_projection": version != "1",
    }
    parts = {
        "tokenizer": tokenizer,
        "text_encoder": transformers.CLIPTextModel(text).eval(),
        "vae": diffusers.AutoencoderKL(
            block_out_channels=(8, 8),
            down_block_types=("DownEncoderBlock2D",) * 2,
            up_block_types=("UpDecoderBlock2D",) * 2,
            norm_num_groups=4,
        ),
    }
    if version == "XL":
        sizes = {"addition_time_embed_dim": 4, "projection_class_embeddings_input_dim": 6 * 4 + 16}
        return diffusers.StableDiffusionXLPipeline(
            **parts,
            tokenizer_2=tokenizer,
            text_encoder_2=transformers.CLIPTextModelWithProjection(text).eval(),
            unet=diffusers.UNet2DConditionModel(
                **unet, **sizes, cross_attention_dim=32, addition_embed_type="text_time", transformer_layers_per_block=2
            ),
            scheduler=diffusers.EulerAncestralDiscreteScheduler(**BETAS),
        )
    schedulers = {
        "1": diffusers.PNDMScheduler(**BETAS, skip_prk_steps=True),
        "2": diffusers.DDIMScheduler(**BETAS, prediction_type="v_prediction", clip_sample=False),
    }
    return diffusers.StableDiffusionPipeline(
        **parts,
        unet=diffusers.UNet2DConditionModel(**unet, cross_attention_dim=16),
        scheduler=schedulers[version],
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
