import FerryHome
import FoundationEssentials
import Nearby
import NearbyBluetooth
import NearbyPlatform
import NearbyResources

/// A connection to another Ferry, in the form of a session with exactly one peer. `NativeTransport` creates
/// outgoing connections, and `InvitationRouter` creates incoming connections.
///
/// The session never reconnects by itself. After a loss, the caller dials again.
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
        addresses: addresses, expecting: id, context: purpose.context,
        timeout: KitLimits.dialTime + (addresses.map(\.callingTime).max() ?? .zero))
    } catch {
      session.close()
      throw Postponement.translating(error)
    }
  }

  /// Accepts `invitation`. Returns nil if the inviting device has disconnected meanwhile.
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

  /// Returns when the other device has disconnected. Only one task may wait, because the call consumes the
  /// session's events.
  func waitUntilOver() async {
    for await event in session.events { if case .notConnected = event.state { return } }
  }

  func sendMessage(_ text: String) async throws { try await session.send(Data(text.utf8)) }

  /// Passes each text message to `handle`, until `handle` returns false or the other device has disconnected.
  /// Messages that arrived before the disconnect are still passed on.
  func receiveMessages(_ handle: (String) -> Bool) async {
    await alongside {
      await waitUntilOver()
      if !Task.isCancelled { session.close() }
    } do: {
      for await message in session.messages where !handle(String(decoding: message.data, as: UTF8.self)) {
        return
      }
    }
  }

  func close() { session.close() }
}
