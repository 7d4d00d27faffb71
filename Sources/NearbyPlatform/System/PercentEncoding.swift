/// Percent-encodes every byte except ASCII letters, digits and `-._~`. The result is safe anywhere in a URL
/// or an HTTP header.
package func percentEncoded(_ bytes: some Sequence<UInt8>) -> String {
  bytes.map { byte in
    let character = Character(Unicode.Scalar(byte))
    let isPlain: Bool =
      character.isASCII && (character.isLetter || character.isNumber || "-._~".contains(character))
    return isPlain ? String(character) : "%" + hexadecimal([byte]).uppercased()
  }.joined()
}
