import FerryHome
import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyResources

/// A session with exactly one other Ferry. It is not reconnected: whoever needs more dials again.
struct NativeConnection: DeviceConnection {
  private static let options: Session.Options = Session.Options(reconnects: false, introducesMembers: false)

  let session: Session
  let peer: Peer

  init(dialling addresses: [Address], expecting id: PeerID?, for purpose: Purpose, from node: Node)
    async throws
  {
    session = node.makeSession(Self.options)
    do {
      peer = try await session.invite(
        addresses: addresses, expecting: id, context: purpose.context, timeout: KitLimits.dialTime)
    } catch {
      session.close()
      throw Postponement.translating(error)
    }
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

  var device: Device { Device(id: DeviceID(peer.id), name: peer.name) }
  var address: String? { session.address(of: peer)?.description }

  func send(_ resource: Resource, options: SendOptions, as transfer: TrackedTransfer) async throws -> Receipt
  {
    do {
      return try await transfer.attempt {
        try await session.send(resource, to: peer, options: options, transfer: $0)
      }
    } catch {
      throw Postponement.translating(error, to: .interrupted)
    }
  }

  func waitUntilOver() async {
    for await event in session.events { if case .notConnected = event.state { return } }
  }

  func say(_ words: String) async throws { try await session.send(Data(words.utf8)) }

  /// Passes on what the other device says, to the last word before it left, or until `hear` returns false.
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
