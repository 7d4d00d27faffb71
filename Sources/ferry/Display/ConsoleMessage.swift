/// One message for standard error, with its importance.
struct ConsoleMessage: Equatable {
  /// The importance of a message, from least to most. It decides the message's colour and whether it is
  /// printed.
  enum Kind: Comparable { case detail, news, success, warning, failure }

  let kind: Kind
  let text: String

  init(_ kind: Kind, _ text: String) {
    self.kind = kind
    self.text = text
  }
}
