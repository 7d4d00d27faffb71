import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// A peer's request to share a session. Answer it now or later; only the first answer counts.
public struct Invitation: Sendable {
  /// Who asks. The ID has been proved; the name is the peer's own choice.
  public let peer: Peer
  /// The address that the peer called from, with the port it listens on if it has one.
  public let address: Address
  /// What the peer sent along.
  public let context: Data
  let request: IncomingRequest

  private var loop: EventLoop { request.core.loop }

  /// Whether the invitation is unanswered and the peer still waits.
  public var isPending: Bool { loop.locked { request.isWaiting } }

  /// Makes the peer a member of `session`. Returns false if it is too late, or if the session is closed, full or
  /// another node's.
  @discardableResult
  public func accept(into session: Session) -> Bool {
    guard session.core.node === request.core else { return false }
    return loop.locked { session.core.admit(request) }
  }

  /// Says no. The peer's `invite` throws `.declined`, with up to 512 bytes of `reason` in its message.
  public func decline(reason: String = "") {
    loop.locked { if request.isWaiting { request.dismiss(Goodbye(.declined, reason)) } }
  }

  /// Says no, and blocks the peer's key as `Node.block` does.
  public func block() {
    decline()
    loop.locked { request.core.block(peer.id) }
  }

  /// Returns once the invitation is answered or withdrawn, or the task is cancelled.
  public func waitUntilSettled() async {
    _ = try? await loop.wait(on: request.settled) { request.isWaiting ? nil : () }
  }
}
