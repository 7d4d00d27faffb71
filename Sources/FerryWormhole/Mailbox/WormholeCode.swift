import FerryHome
import NearbyPlatform

/// A code such as `7-guitarist-revenge`. Its number, the nameplate, tells the mailbox server which two sides
/// belong together. The whole code is their password, and never leaves the device.
package struct WormholeCode: Equatable, Sendable {
  private static let linkPrefix: String = "wormhole-transfer:"
  private static let example: String = "A code looks like 7-guitarist-revenge."

  let nameplate: String
  /// The code in the one spelling from which both sides derive their key.
  package let text: String
  /// The mailbox server that the code's link names, if any.
  package private(set) var server: MailboxURL?

  /// Creates a code with two random words, which an intruder guesses once in 65,536 times.
  init(nameplate: String) {
    let words: [Substring?] = [
      WordList.threeSyllables.randomElement(), WordList.twoSyllables.randomElement(),
    ]
    self.nameplate = nameplate
    text = ([nameplate[...]] + words.compactMap { $0 }).joined(separator: "-")
  }

  /// Parses a code as people type or paste it: in any letter case, with spaces for dashes, in quotes, as a
  /// link, or at the end of a command or a sentence.
  package init(typed: String) throws(FerryError) {
    guard typed.utf8.count <= WormholeLimits.codeBytes else {
      throw FerryError(.usage, "that is too long for a code. \(Self.example)")
    }
    var rest: Substring = typed.filter { !$0.isInvisible }[...]
    if let start = rest.indices.first(where: { rest[$0...].lowercased().hasPrefix(Self.linkPrefix) }) {
      let link: Substring = rest[start...].dropFirst(Self.linkPrefix.count).drop { $0 == "/" }
      let parts: [Substring] = link.prefix { !$0.isWhitespace && !$0.isQuote }.split { "?&".contains($0) }
      rest = Self.unescaped(parts.first ?? "")[...]
      server = parts.first { $0.hasPrefix("rendezvous=") }.flatMap {
        MailboxURL(Self.unescaped($0.trimmingPrefix("rendezvous=")))
      }
    }
    let words: [Substring] = rest.lowercased().split { $0.isWhitespace || $0.isQuote }
      .map { $0.split(whereSeparator: \.isDash) }
      .drop { $0.first.map(Self.isNameplate) != true }
      .flatMap { $0 }
    var code: String = words.joined(separator: "-")
    if code.hasSuffix(".") { code = String(code.dropLast().reversed().drop { $0 == "-" }.reversed()) }
    guard let first = words.first, code.count > first.count else {
      throw FerryError(.usage, "\(quoted(typed)) is not a code. \(Self.example)")
    }
    nameplate = String(first)
    text = code
  }

  static func isNameplate(_ text: some StringProtocol) -> Bool {
    (1...20).contains(text.utf8.count) && text.allSatisfy { $0.isASCII && $0.isNumber }
  }

  /// Replaces each `%XX` of a link by its byte.
  private static func unescaped(_ text: Substring) -> String {
    let pieces: [Substring] = text.split(separator: "%", omittingEmptySubsequences: false)
    let bytes: [UInt8] = pieces.dropFirst().reduce(into: Array(pieces[0].utf8)) { bytes, piece in
      let escaped: [UInt8] = [UInt8](hexadecimal: piece.prefix(2)) ?? []
      bytes += escaped.isEmpty ? Array("%\(piece)".utf8) : escaped + piece.dropFirst(2).utf8
    }
    return String(decoding: bytes, as: UTF8.self)
  }
}

extension Character {
  /// Whether this is a dash of any kind, since chat programs and word processors replace the plain one.
  fileprivate var isDash: Bool { unicodeScalars.first?.properties.isDash == true }
  fileprivate var isQuote: Bool {
    "`<>".contains(self) || unicodeScalars.first?.properties.isQuotationMark == true
  }
  /// Whether this is a byte order mark, a zero-width space or the like.
  fileprivate var isInvisible: Bool { unicodeScalars.first?.properties.generalCategory == .format }
}
