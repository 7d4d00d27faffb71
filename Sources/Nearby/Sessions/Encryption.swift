import NearbyWire

/// Whether a session encrypts its traffic. The two sides exchange their settings inside the authenticated
/// handshake.
///
/// Traffic is unencrypted only if one side chooses `none` and neither chooses `required`. Anyone on the path
/// can read and alter such traffic. Invitations and unreliable messages are always encrypted.
public enum Encryption: Sendable, Hashable {
  /// Encrypts the session's traffic, and refuses a peer that chooses `none`.
  case required
  /// Encrypts the session's traffic, unless the peer chooses `none`.
  case optional
  /// Leaves reliable messages, streams and resources unencrypted, and refuses a peer that chooses `required`.
  case none

  var onWire: Hello.Encryption {
    switch self {
    case .required: .required
    case .optional: .optional
    case .none: .none
    }
  }
}
