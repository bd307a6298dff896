"""The suite `distill`: the share of a teacher's gain that its student keeps."""

from encoders import CACHE_OPTION, ROBERTA, XLM_ROBERTA, prepare_few_labels
from measurement import measure_tagger, print_row, print_table_header, run_json_command
from vector_files import convert_vectors

# The corpus, the teacher's encoder, and the language of the student's word vectors.
TASKS = (("BC5CDR", ROBERTA, None), ("Dutch", XLM_ROBERTA, None), ("Dutch", XLM_ROBERTA, "nl"))


def run_distill_suite():
    """Distil with the rest of each training set as unlabelled text."""
    print_table_header(
        "Distillation", "corpus", "gold only", "teacher", "student", "share of the teacher's gain"
    )
    for name, encoder, language in TASKS:
        gold, unlabeled, test = prepare_few_labels(name)
        vector_option = ("--vectors", convert_vectors(language)) if language else ()
        measure_tagger("train", gold, "-m", "plain", single_run=True)
        measure_tagger(
            *("distill", gold, "--unlabelled", unlabeled, "-m", "student", *vector_option),
            *("--encoder", encoder, "--save-teacher", "teacher", *CACHE_OPTION),
            single_run=True,
        )
        plain, teacher, student = (
            100 * run_json_command("eval", test, "-m", *model)["f1"]
            for model in (["plain"], ["teacher", *CACHE_OPTION], ["student"])
        )
        title = f"{name}, student with word vectors" if language else name
        gain_share = (student - plain) / (teacher - plain)
        print_row(title, f"{plain:.2f}", f"{teacher:.2f}", f"{student:.2f}", f"{gain_share:.0%}")
