import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Identifies LocalSend devices, and sends items to them. `LocalSendTransport` has one sender, which all its
/// connections share. It remembers between attempts which files have arrived, so a retry sends only the rest.
struct LocalSendSender: Sendable {
  /// Receives the outcome of the item at `index` in the list that was passed to `send`.
  typealias Report = @Sendable (_ index: Int, Result<Receipt, any Error>) async -> Void

  let server: LocalSendServer
  /// The PIN to send to a receiver that asks for one.
  let pin: String?
  private let earlier = EarlierAttempts()

  /// Calls the device at `HOST[:PORT]`, and returns it with the ID that its handshake proved. If `id` is
  /// given and another device answers, the handshake stops before this device has shown its own certificate.
  func identify(_ host: String, expecting id: DeviceID? = nil) async throws -> Sighting {
    let address = try Address(host, defaultPort: MulticastDiscovery.port)
    do {
      let device = try RemoteDevice(
        at: address, pinning: id.map { Fingerprint($0) }, as: try await server.identity())
      guard case (let alias, let fingerprint?) = try await device.identify() else {
        throw NearbyError(.untrusted, "\(address) showed no certificate")
      }
      return Sighting(device: Device(id: fingerprint.id, name: alias), addresses: [address.description])
    } catch {
      throw explained(error, at: address)
    }
  }

  /// Makes one attempt to send scanned items with distinct IDs, the smallest first, in as few offers as the
  /// limits allow. Nothing is sent unless the device's certificate matches `id`.
  ///
  /// `report` is called with each item's outcome as soon as it is known. A thrown error is the outcome of
  /// every item that was not reported. Another attempt with the same resource IDs sends only the missing
  /// files.
  func send(
    _ items: [(resource: Resource, transfer: TrackedTransfer)], to id: DeviceID, at host: String,
    limit: RateLimit?, report: @escaping Report
  ) async throws {
    let address = try Address(host, defaultPort: MulticastDiscovery.port)
    let fingerprint = Fingerprint(id)
    var sendable: [UploadItem] = []
    let smallestFirst: [Int] = items.indices.sorted {
      (items[$0].resource.totalBytes ?? 0) < (items[$1].resource.totalBytes ?? 0)
    }
    for index in smallestFirst {
      let item: (resource: Resource, transfer: TrackedTransfer) = items[index]
      do {
        let list = try UploadList(item.resource, for: fingerprint)
        sendable.append(UploadItem(index, list: list, transfer: item.transfer, earlier: earlier))
      } catch {
        await report(index, .failure(error))
      }
    }
    guard let peer = sendable.first?.transfer.status.peer.name else { return }
    let identity: LocalSendIdentity = try await server.identity()
    do {
      try await server.whileRunning { port in
        let upload = LocalSendUpload(
          device: try RemoteDevice(at: address, pinning: fingerprint, as: identity), fingerprint: fingerprint,
          peer: peer, own: identity.info(port: port), pin: pin, limit: limit, earlier: earlier,
          sessions: server.outgoing, report: report)
        for offer in Self.offers(of: sendable) { try await upload.run(offer) }
      }
    } catch {
      throw explained(error, at: address)
    }
  }

  /// Splits `items`, in order, into offers whose JSON stays within the size limit. An item is never split.
  private static func offers(of items: [UploadItem]) -> [[UploadItem]] {
    var offers: [[UploadItem]] = []
    var room: Int = -1
    for item in items {
      let bytes: Int = item.list.offerBytes
      if bytes > room {
        offers.append([])
        room = GatewayLimits.offerBytes
      }
      offers[offers.count - 1].append(item)
      room -= bytes
    }
    return offers
  }

  /// Translates an HTTP failure into a `NearbyError` for the user, and returns any other error unchanged. It
  /// also removes `address` from the discovered devices if the expected device does not answer there.
  private func explained(_ error: any Error, at address: Address) -> any Error {
    guard let failure = error as? HTTPFailure else { return error }
    let (code, message): (NearbyError.Code, String) =
      switch failure.kind {
      case .wrongCertificate:
        (.untrusted, "the device at \(address) has another certificate, and was sent nothing")
      case .unreachable: (.unreachable, "LocalSend does not answer at \(address); is the app open?")
      case .handshake:
        (.unreachable, "there is no TLS at \(address); is encryption on in LocalSend's settings?")
      case .broken: (.connectionLost, "the connection to \(address) was lost: \(failure)")
      case .replyTooLarge: (.protocolViolation, "cannot talk to \(address): \(failure)")
      case .setup, .badURL: (.invalidArgument, "cannot talk to \(address): \(failure)")
      }
    if code == .untrusted || code == .unreachable { server.devices.remove(address) }
    return NearbyError(code, message)
  }
}
