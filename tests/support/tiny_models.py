"""Small random models in transformers' own layouts, for architectures whose weights are large."""

import json

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from kinoseek.models.probes import caption_bank

TOWER = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_image_text_model(folder, kind):
    words = ["<pad>", "<unk>", *sorted({word for line in caption_bank() for word in line.split()}), "<s>", "</s>"]
    start, end = len(words) - 2, len(words) - 1
    engine = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    engine.pre_tokenizer = pre_tokenizers.Whitespace()
    engine.post_processor = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", start), ("</s>", end)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=engine, pad_token="<pad>", padding_side="right"
    ).save_pretrained(folder)

    text = {"vocab_size": len(words), "max_position_embeddings": 40, "bos_token_id": start, "eos_token_id": end}
    vision = {"patch_size": 16} | ({"num_patches": 16} if kind == "siglip2" else {"image_size": 64})
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, text_config=TOWER | text, vision_config=TOWER | vision)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    images = {
        "clip": {"size": {"shortest_edge": 64}, "crop_size": 64, "do_center_crop": True, "resample": 3},
        "siglip": {"size": {"height": 64, "width": 64}, "resample": 2},
        "siglip2": {"max_num_patches": 16, "patch_size": 16, "resample": 2},
    }[kind]
    name = {"clip": "CLIP", "siglip": "Siglip", "siglip2": "Siglip2"}[kind] + "ImageProcessor"
    images |= {"image_mean": [0.48, 0.46, 0.41], "image_std": [0.27, 0.26, 0.28], "image_processor_type": name}
    (folder / "preprocessor_config.json").write_text(json.dumps(images))
    return folder
