use toolwright::provider::Provider;

/// A provider and its mode, by the name that the command line uses.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Openai,
    OpenaiStrict,
    OpenaiResponses,
    OpenaiResponsesStrict,
    Anthropic,
    AnthropicStrict,
    Gemini,
    Local,
}

impl Format {
    pub(super) fn provider(self) -> Provider {
        let provider = match self {
            Self::Openai | Self::OpenaiStrict => Provider::openai_chat(),
            Self::OpenaiResponses | Self::OpenaiResponsesStrict => Provider::openai_responses(),
            Self::Anthropic | Self::AnthropicStrict => Provider::anthropic(),
            Self::Gemini => Provider::gemini(),
            Self::Local => Provider::local(),
        };
        provider.with_strict(matches!(self, Self::OpenaiStrict | Self::OpenaiResponsesStrict | Self::AnthropicStrict))
    }

    pub(super) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}
