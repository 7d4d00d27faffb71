import FoundationEssentials
import Nearby
import NearbyPlatform

/// A session with exactly one other device. It is not reconnected: whoever needs more dials again.
struct Call: Sendable {
  let session: Session
  let peer: Peer

  private static let options: Session.Options = Session.Options(reconnects: false, introducesMembers: false)

  init(
    dialling addresses: [Address], expecting id: PeerID?, for purpose: Purpose, from node: Node,
    timeout: Duration = KitLimits.dialTime
  ) async throws {
    let session: Session = node.makeSession(Self.options)
    do {
      peer = try await session.invite(
        addresses: addresses, expecting: id, context: purpose.context, timeout: timeout)
    } catch {
      session.close()
      throw error
    }
    self.session = session
  }

  /// Nil if the inviter has left.
  init?(answering invitation: Invitation, on node: Node) {
    session = node.makeSession(Self.options)
    peer = invitation.peer
    guard invitation.accept(into: session) else {
      session.close()
      return nil
    }
  }

  /// Where the other device can be dialled, if it listens.
  var address: String? { session.address(of: peer)?.description }

  /// Returns when the other device has left, or the task is cancelled. Only one task may wait.
  func waitUntilOver() async {
    for await event in session.events { if case .notConnected = event.state { return } }
  }

  func say(_ words: String) async throws { try await session.send(Data(words.utf8)) }

  /// Passes on what the other device says, to the last word before it left.
  func listen(_ hear: (String) -> Bool) async {
    await alongside {
      await waitUntilOver()
      if !Task.isCancelled { session.close() }
    } do: {
      for await message in session.messages where !hear(String(decoding: message.data, as: UTF8.self)) {
        return
      }
    }
  }

  func close() { session.close() }
}

extension NearbyError {
  /// Whether the other device declined for good, and not only for the moment.
  var isRefusal: Bool { code == .declined && !message.contains(Purpose.notNow) }
}
