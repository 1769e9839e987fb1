// Printed by tflite/generate.py. Do not edit.

enumeration! { AssociatedFileType(i8): UNKNOWN = 0, DESCRIPTIONS = 1, TENSOR_AXIS_LABELS = 2, TENSOR_VALUE_LABELS = 3, TENSOR_AXIS_SCORE_CALIBRATION = 4, VOCABULARY = 5, SCANN_INDEX_FILE = 6 }
enumeration! { ProcessUnitOptions(u8): NONE = 0, NormalizationOptions = 1, ScoreCalibrationOptions = 2, ScoreThresholdingOptions = 3, BertTokenizerOptions = 4, SentencePieceTokenizerOptions = 5, RegexTokenizerOptions = 6 }

tables! {
    AssociatedFile<'a> { 0 name: List<'a, u8>, 1 description: List<'a, u8>, 2 r#type: AssociatedFileType, 3 locale: List<'a, u8>, 4 version: List<'a, u8> }
    FeatureProperties {}
    ImageSize { 0 width: u32, 1 height: u32 }
    ImageProperties { 0 color_space: i8, 1 default_size: Option<ImageSize> }
    AudioProperties { 0 sample_rate: u32, 1 channels: u32 }
    BoundingBoxProperties<'a> { 0 index: List<'a, u32>, 1 r#type: i8, 2 coordinate_type: i8 }
    ValueRange { 0 min: i32, 1 max: i32 }
    Content<'a> { 0 content_properties_type: u8, 1 content_properties: Option<Table<'a>>, 2 range: Option<ValueRange> }
    NormalizationOptions<'a> { 0 mean: List<'a, f32>, 1 std: List<'a, f32> }
    ScoreCalibrationOptions { 0 score_transformation: i8, 1 default_score: f32 }
    ScoreThresholdingOptions { 0 global_score_threshold: f32 }
    BertTokenizerOptions<'a> { 0 vocab_file: Tables<'a, AssociatedFile<'a>> }
    SentencePieceTokenizerOptions<'a> { 0 sentence_piece_model: Tables<'a, AssociatedFile<'a>>, 1 vocab_file: Tables<'a, AssociatedFile<'a>> }
    RegexTokenizerOptions<'a> { 0 delim_regex_pattern: List<'a, u8>, 1 vocab_file: Tables<'a, AssociatedFile<'a>> }
    ProcessUnit<'a> { 0 options_type: ProcessUnitOptions, 1 options: Option<Table<'a>> }
    Stats<'a> { 0 max: List<'a, f32>, 1 min: List<'a, f32> }
    TensorGroup<'a> { 0 name: List<'a, u8>, 1 tensor_names: Tables<'a, Table<'a>> }
    TensorMetadata<'a> { 0 name: List<'a, u8>, 1 description: List<'a, u8>, 2 dimension_names: Tables<'a, Table<'a>>, 3 content: Option<Content<'a>>, 4 process_units: Tables<'a, ProcessUnit<'a>>, 5 stats: Option<Stats<'a>>, 6 associated_files: Tables<'a, AssociatedFile<'a>> }
    CustomMetadata<'a> { 0 name: List<'a, u8>, 1 data: List<'a, u8> }
    SubGraphMetadata<'a> { 0 name: List<'a, u8>, 1 description: List<'a, u8>, 2 input_tensor_metadata: Tables<'a, TensorMetadata<'a>>, 3 output_tensor_metadata: Tables<'a, TensorMetadata<'a>>, 4 associated_files: Tables<'a, AssociatedFile<'a>>, 5 input_process_units: Tables<'a, ProcessUnit<'a>>, 6 output_process_units: Tables<'a, ProcessUnit<'a>>, 7 input_tensor_groups: Tables<'a, TensorGroup<'a>>, 8 output_tensor_groups: Tables<'a, TensorGroup<'a>>, 9 custom_metadata: Tables<'a, CustomMetadata<'a>> }
    ModelMetadata<'a> { 0 name: List<'a, u8>, 1 description: List<'a, u8>, 2 version: List<'a, u8>, 3 subgraph_metadata: Tables<'a, SubGraphMetadata<'a>>, 4 author: List<'a, u8>, 5 license: List<'a, u8>, 6 associated_files: Tables<'a, AssociatedFile<'a>>, 7 min_parser_version: List<'a, u8> }
}
