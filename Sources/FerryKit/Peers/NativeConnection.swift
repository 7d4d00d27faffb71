import FerryHome
import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyResources

/// A session with exactly one other Ferry. It is not reconnected: whoever needs more dials again.
struct NativeConnection: DeviceConnection {
  private static let options = Session.Options(reconnects: false, introducesMembers: false)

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

  var device: Device { Device(peer) }
  var address: String? { session.address(of: peer)?.description }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    do {
      try await session.send(items: items, to: peer, options: options, transfer: attempt.control) { events in
        var results: [ItemResult] = []
        for event in events {
          switch event {
          case .progress(let id, let bytes): attempt.advance(id, to: bytes)
          case .delivered(let id, let receipt): results.append((id, .success(receipt)))
          case .failed(let id, let error): results.append((id, .failure(error)))
          }
        }
        report(results)
      }
    } catch {
      throw Postponement.translating(error, to: .interrupted)
    }
  }

  func openSteering() async throws -> SteeringChannel? { try await session.openSteeringChannel(to: peer) }

  /// For one caller at a time, since it takes the session's events.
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
