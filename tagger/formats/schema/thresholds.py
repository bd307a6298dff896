"""Every threshold of column role resolution. A fraction is of the sampled rows unless stated."""

MAJORITY = 0.5

# Sample sizes
MIN_PATTERN_ROWS = 3  # fewer rows can match any pattern by chance
MIN_CONCLUSIVE_ROWS = 10  # this many rarely do

# Headers
MAX_HEADER_NAME_LENGTH = 60  # characters that are searched for keywords
MAX_HEADER_NAME_SPACES = 2
MAX_UNRECOGNIZED_NAME_FRACTION = 2 / 3  # of a header's fields
MIN_MIXED_CASE_HEADER_ROLES = 3  # distinct roles, in a header below the first row

# ID columns
MAX_LEADING_ID_COLUMNS = 8
MIN_INDEX_STEP_FRACTION = 0.9  # rows that increment or restart an index; real files have gaps
MIN_TRAILING_INDEX_VALUES = 5  # distinct values of an index that follows the word
MAX_ID_RUN_FRACTION = 2 / 3  # runs of equal values per row
MAX_STORED_ID_VALUE_FRACTION = 0.5  # distinct values per row, where the model had an ID column
MIN_ID_STEP_FRACTION = 2 / 3  # runs that increment an ID which restarts
MIN_ID_CHANGES_PER_STRAY_BLANK = 5
MAX_OFFSET_DIGITS = 11
MIN_INCREASING_OFFSET_FRACTION = 0.8
MIN_ID_SENTENCE_LENGTH = 2  # mean tokens per sentence, to take constant words for an ID

# Word and label columns
MIN_VOCABULARY_SIZE = 20  # distinct values that can be words, regardless of the row count
MIN_WORD_TO_TAG_RATIO = 3  # of their counts of distinct values
MAX_LABEL_TO_WORD_RATIO = 0.5  # likewise, for an unprefixed column beside span labels
MAX_ENTITY_TOKEN_FRACTION = 0.6  # chunks and record fields cover more tokens
MAX_PROBABILITY = 1.001  # allows for rounding

# Matching a file against a model
MIN_KNOWN_LABEL_FRACTION = 0.5
MIN_RELATIVE_LABEL_FRACTION = 0.9  # of the best column's fraction of known labels
MIN_KNOWN_WORD_FRACTION = 0.5
MIN_KNOWN_WORD_MARGIN = 0.5  # by which another column must exceed the expected word column

# The profile of frequent values that a model stores for its tag columns
MAX_PROFILE_VALUES = 48
MIN_PROFILE_COVERAGE = 0.8
MIN_TOKENS_PER_PROFILE_VALUE = 10
MIN_WORD_TO_PROFILE_RATIO = 4  # of their counts of distinct values
PROFILE_SAMPLE_TOKENS = 100  # tokens of an input file that are compared with the profile
MIN_PROFILE_SAMPLE_TOKENS = 8
MAX_MISMATCH_FRACTION = 0.1  # a column with more of its profile's values matches the profile
MIN_MOVED_COLUMN_FRACTION = 0.9  # a column with this many of another profile's values has moved

# Gold and predicted labels
MIN_SPAN_COUNT_RATIO = 2  # another column with this many times the span tokens may be the gold one
MIN_DISJOINT_TYPE_TOKENS = 100  # tokens after which disjoint span types mean different tasks
MIN_SHARED_GOLD_FRACTION = 0.2  # gold tokens whose label is also predicted somewhere
MIN_SHARED_PREDICTED_FRACTION = 0.5
MAX_GOLD_VALUES = 100  # a gold column with more distinct values, and with more than
MAX_GOLD_TO_PREDICTED_RATIO = 5  # this many per predicted value, contains words
MIN_COMPARABLE_TOKENS = 5

# Running text
MIN_TEXT_WORDS = 3  # in most fields of a column
MIN_SENTENCE_WORDS = 4  # in a single field, or where tokens may contain spaces
MIN_UNSPACED_TEXT_LENGTH = 6  # characters, in scripts that are written without spaces
