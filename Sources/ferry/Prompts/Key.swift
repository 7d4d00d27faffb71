import NearbyPlatform

/// A key press that the prompts understand.
enum Key: Equatable {
  case character(Unicode.Scalar)
  case enter, backspace, delete, up, down, left, right, home, end, escape, eraseLine, eraseWord
  /// The user pressed Ctrl-D.
  case endOfInput
}

/// A decoder from a terminal's bytes to keys, which `Dialog` uses. It keeps an incomplete character or escape
/// sequence between calls, because a key may be split across reads.
struct KeyDecoder {
  private static let escape: UInt8 = 0x1B
  private static let sequenceLimit: Int = 16
  /// The keys for ASCII control characters, including Ctrl-A, Ctrl-E and some other shortcuts of readline.
  private static let controls: [UInt8: Key] = [
    0x01: .home, 0x04: .endOfInput, 0x05: .end, 0x08: .backspace, 0x09: .character(" "), 0x0A: .enter,
    0x0D: .enter, 0x0E: .down, 0x10: .up, 0x15: .eraseLine, 0x17: .eraseWord, 0x7F: .backspace,
  ]
  /// The keys for escape sequences, by the text that follows `ESC [` or `ESC O`.
  private static let sequences: [String: Key] = [
    "A": .up, "B": .down, "C": .right, "D": .left, "H": .home, "F": .end, "1~": .home, "4~": .end,
    "3~": .delete,
  ]

  private var pending: [UInt8] = []

  mutating func keys(in bytes: some Sequence<UInt8>) -> [Key] {
    var keys: [Key] = bytes.compactMap { key(endingWith: $0) }
    // A terminal sends a sequence in one write, so an escape byte at the very end is the Escape key.
    if pending == [Self.escape] {
      pending = []
      keys.append(.escape)
    }
    return keys
  }

  /// Consumes one byte, and returns the key that it completes. Returns nil if the key is incomplete or
  /// unknown.
  private mutating func key(endingWith byte: UInt8) -> Key? {
    if pending.first == Self.escape {
      pending.append(byte)
      // A sequence continues after `ESC [` or `ESC O`, and after each parameter byte such as a digit.
      let isOpen: Bool = pending.count == 2 ? "[O".utf8.contains(byte) : (0x20..<0x40).contains(byte)
      if isOpen, pending.count < Self.sequenceLimit { return nil }
      defer { pending = [] }
      return Self.sequences[String(decoding: pending.dropFirst(2), as: UTF8.self)]
    }
    if !UTF8.isContinuation(byte) { pending = [] }
    if byte != Self.escape, byte < 0x20 || byte == 0x7F { return Self.controls[byte] }
    if pending.count < 4 { pending.append(byte) }
    guard byte != Self.escape, let scalar = String(validating: pending, as: UTF8.self)?.unicodeScalars.first
    else {
      return nil
    }
    pending = []
    return .character(scalar)
  }
}
