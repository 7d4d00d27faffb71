import Nearby
import NearbyPlatform

/// Makes and recognises the advertisements by which paired nodes meet without showing a fixed address. Only
/// a node that shares a key with the sender can tell them from random bytes.
///
/// A node that would advertise a `PairTag` broadcasts a *sign* instead. A node that wants to connect broadcasts
/// a *call* for that sign's nonce, and gets an *answer*. Only the answer is connectable, so only it comes from
/// the adapter's own address.
struct BluetoothSignals: Sendable {
  typealias Nonce = [UInt8]

  /// A signal's first byte. A `BluetoothAdvertisement` starts with 1.
  private enum Kind: UInt8 {
    case sign = 2
    case call, answer
  }

  private static let nonceBytes: Int = 3
  private static let marksPerSign: Int = 3
  private static let signMarkBytes: Int = 3
  private static let callMarkBytes: Int = 6
  private static let answerMarkBytes: Int = 5

  let id: PeerID
  /// The service type, so that two services of one device ignore each other's signals.
  let type: String

  static func makeNonce() -> Nonce { PairTag.randomBytes(nonceBytes) }

  /// Returns the signs by which the devices of `keys` recognise this node. Random marks fill the last.
  func signs(_ nonce: Nonce, for keys: [PairTag.Key]) throws -> [[UInt8]] {
    var marks: [[UInt8]] = try keys.map { try mark(.sign, from: id, nonce, $0, size: Self.signMarkBytes) }
    while marks.count % Self.marksPerSign != 0 { marks.append(PairTag.randomBytes(Self.signMarkBytes)) }
    return PairTag.pieces(of: marks.shuffled().flatMap { $0 }, size: Self.marksPerSign * Self.signMarkBytes)
      .map { [Kind.sign.rawValue] + nonce + $0 }
  }

  /// Returns the nonce if `bytes` is a sign from the device of `key`.
  func nonce(ofSign bytes: [UInt8], from key: PairTag.Key) -> Nonce? {
    guard let (nonce, marks) = Self.parts(of: bytes, as: .sign),
      let wanted = try? mark(.sign, from: key.peer.id, nonce, key, size: Self.signMarkBytes)
    else { return nil }
    return PairTag.pieces(of: marks, size: Self.signMarkBytes).contains(wanted) ? nonce : nil
  }

  /// Returns a call to the device whose sign has `nonce`. With a new `salt`, it resembles no earlier call.
  func call(_ nonce: Nonce, salt: Nonce, to key: PairTag.Key) throws -> [UInt8] {
    try [Kind.call.rawValue] + salt + mark(.call, from: id, salt + nonce, key, size: Self.callMarkBytes)
  }

  /// Returns whether `bytes` is a call from the device of `key`, for this node's sign with `nonce`.
  func isCall(_ bytes: [UInt8], for nonce: Nonce, from key: PairTag.Key) -> Bool {
    guard let (salt, given) = Self.parts(of: bytes, as: .call) else { return false }
    return given == (try? mark(.call, from: key.peer.id, salt + nonce, key, size: Self.callMarkBytes))
  }

  func answer(_ nonce: Nonce, psm: UInt8, to key: PairTag.Key) throws -> [UInt8] {
    let mark: [UInt8] = try mark(.answer, from: id, nonce + [psm], key, size: Self.answerMarkBytes)
    return [Kind.answer.rawValue] + nonce + [psm] + mark
  }

  /// Returns the PSM if `bytes` is an answer from the device of `key`.
  func psm(ofAnswer bytes: [UInt8], from key: PairTag.Key) -> UInt8? {
    guard let (nonce, rest) = Self.parts(of: bytes, as: .answer), let psm = rest.first,
      let wanted = try? mark(.answer, from: key.peer.id, nonce + [psm], key, size: Self.answerMarkBytes)
    else { return nil }
    return rest.dropFirst().elementsEqual(wanted) ? psm : nil
  }

  private static func parts(of bytes: [UInt8], as kind: Kind) -> (nonce: Nonce, rest: [UInt8])? {
    guard bytes.first == kind.rawValue, bytes.count > 1 + nonceBytes else { return nil }
    return (Array(bytes[1...nonceBytes]), Array(bytes.dropFirst(1 + nonceBytes)))
  }

  private func mark(_ kind: Kind, from sender: PeerID, _ values: [UInt8], _ key: PairTag.Key, size: Int)
    throws -> [UInt8]
  {
    try key.mark(sha256(Array(type.utf8)) + sender.bytes + [kind.rawValue] + values, size: size)
  }
}
