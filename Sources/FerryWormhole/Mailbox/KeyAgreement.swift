import NearbyPlatform
import NearbyPlatformInternet

/// One side of the symmetric SPAKE2 on Ed25519 that wormhole clients use, which is that of python-spake2 and
/// not RFC 9382. `Wormhole` runs it once for each code, so an intruder gets one guess.
struct KeyAgreement: Sendable {
  /// The point with which both sides blind their messages.
  private static let blindingPoint: String =
    "6f00dae87c1be1a73b5922ef431cd8f57879569c222d22b1cd71e8546ab8e6f1"
  /// The first byte of a message, which says that its sender takes the symmetric role.
  private static let marker = UInt8(ascii: "S")

  private let sodium: Sodium
  private let password: [UInt8]
  private let scalar: [UInt8]
  private let blinding: [UInt8]
  private let point: [UInt8]

  /// `secret` is the little-endian private number, which only a test chooses.
  init(code: String, secret: [UInt8]? = nil) throws {
    sodium = try Sodium.shared
    password = Array(code.utf8)
    scalar = sodium.scalar(reducing: secret ?? sodium.randomBytes(64))
    let stretched: [UInt8] = try hkdf(password, info: Array("SPAKE2 pw".utf8), length: 48)
    guard let base = [UInt8](hexadecimal: Self.blindingPoint),
      let blinding = sodium.multiply(base, by: sodium.scalar(reducing: stretched.reversed())),
      let share = sodium.multiplyBase(by: scalar), let point = sodium.add(share, blinding)
    else { throw Wormhole.wrongCode }
    self.blinding = blinding
    self.point = point
  }

  var message: [UInt8] { [Self.marker] + point }

  /// Returns the key, which is the other side's only if the codes were the same. Returns nil if `message` is
  /// malformed, or is this side's own message sent back.
  func key(from message: [UInt8]) -> [UInt8]? {
    let theirs: [UInt8] = Array(message.dropFirst())
    guard message.first == Self.marker, theirs != point, let share = sodium.subtract(theirs, blinding),
      let shared = sodium.multiply(share, by: scalar)
    else { return nil }
    let points: [[UInt8]] = [point, theirs].sorted { $0.lexicographicallyPrecedes($1) }
    let parts: [[UInt8]] =
      [sha256(password), sha256(Array(MailboxConnection.appID.utf8))] + points + [shared]
    return sha256(Array(parts.joined()))
  }
}
