extension String {
  /// The text with its first letter in upper case. The service's messages start in lower case, because the
  /// command line prints them after "ferry: ".
  var asSentence: String { prefix(1).uppercased() + dropFirst() }
}
