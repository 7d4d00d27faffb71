import NearbyPlatform

/// A string that grants access to whoever knows it, such as a URL's token, a batch's ID or a PIN. Both
/// gateways use it. Input from a client must be compared with `matches`, whose timing does not reveal the
/// secret.
struct Secret: Hashable, Sendable {
  private static let alphabet: [UInt8] = Array("0123456789abcdefghjkmnpqrstvwxyz".utf8)

  let text: String

  /// Generates 130 random bits, as 26 characters that are safe in a URL and hard to misread.
  init() {
    text = String(decoding: (0..<26).compactMap { _ in Self.alphabet.randomElement() }, as: UTF8.self)
  }

  /// Wraps an existing string, such as a PIN that the user chose.
  init(_ text: String) { self.text = text }

  /// Returns the first `bytes` bytes of the secret's SHA-256 in hexadecimal. The digest can identify the
  /// secret in a public place, such as a file name, without revealing it.
  func digest(bytes: Int) -> String { hexadecimal(sha256(Array(text.utf8)).prefix(bytes)) }

  /// Returns whether `guess` equals the secret. The comparison takes the same time wherever they first
  /// differ.
  func matches(_ guess: some StringProtocol) -> Bool {
    var difference: Int = text.utf8.count ^ guess.utf8.count
    for (expected, guessed) in zip(text.utf8, guess.utf8) { difference |= Int(expected ^ guessed) }
    return difference == 0
  }
}
