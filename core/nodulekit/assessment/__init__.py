"""The parts of `assess`: from marks on one CT to measures, growth, risks and next steps."""
