import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// A peer's request to share a session, delivered by `Node.invitations`.
///
/// The application can answer at once or later, from any task. Only the first answer counts.
public struct Invitation: Sendable {
  /// The inviting peer. Its ID has been proved, but its name is its own choice.
  public let peer: Peer
  /// The address that the peer connected from, with the port that it listens on if it has one.
  public let address: Address
  /// The data that the peer passed to `Session.invite`.
  public let context: Data
  let request: IncomingRequest

  private var loop: EventLoop { request.core.loop }

  /// Whether the invitation is unanswered and the peer still waits.
  public var isPending: Bool { loop.locked { request.isWaiting } }

  /// Makes the peer a member of `session`. Returns false if the invitation is not pending, or if the session
  /// is closed, is full, belongs to another node or disagrees with the peer about encryption.
  @discardableResult
  public func accept(into session: Session) -> Bool {
    guard session.core.node === request.core else { return false }
    return loop.locked { session.core.admit(request) }
  }

  /// Declines the invitation. The peer's `invite` throws `.declined`, with up to 512 bytes of `reason` in its
  /// message. Does nothing if the invitation is no longer pending.
  public func decline(reason: String = "") {
    loop.locked { if request.isWaiting { request.close(Goodbye(.declined, reason)) } }
  }

  /// Declines the invitation if it is still pending. In any case it blocks the peer's key, as `Node.block`
  /// does.
  public func block() {
    decline()
    loop.locked { request.core.block(peer.id) }
  }

  /// Returns once the invitation is answered or withdrawn, or the task is cancelled.
  public func waitUntilSettled() async {
    _ = try? await loop.wait(on: request.settled) { request.isWaiting ? nil : () }
  }
}
