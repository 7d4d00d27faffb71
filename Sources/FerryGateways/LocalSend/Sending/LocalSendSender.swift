import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Calls LocalSend devices, and remembers between attempts what has reached them.
struct LocalSendSender: Sendable {
  typealias Report = @Sendable (_ index: Int, Result<Receipt, any Error>) async -> Void

  let server: LocalSendServer
  /// Given to a receiver that asks for one.
  let pin: String?
  private let earlier = EarlierAttempts()

  /// The device at `HOST[:PORT]`, with the ID that its handshake proved. With `id`, any other device is
  /// left before it has seen this one's certificate.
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

  /// One attempt to send scanned resources with distinct IDs, the smallest first, in as few offers as the
  /// limits allow. Nothing is sent unless the device proves `id`.
  ///
  /// `report` hears each item's outcome as soon as it is known. An error that is thrown is the outcome of
  /// all that were not reported. Another attempt with the same resource IDs sends only the missing files.
  func send(
    _ items: [(resource: Resource, transfer: TrackedTransfer)], to id: DeviceID, at host: String,
    limit: RateLimit?, report: @escaping Report
  ) async throws {
    let address = try Address(host, defaultPort: MulticastDiscovery.port)
    let fingerprint = Fingerprint(id)
    var sendable: [UploadItem] = []
    for (index, item) in items.enumerated().sorted(by: {
      $0.element.resource.totalBytes ?? 0 < $1.element.resource.totalBytes ?? 0
    }) {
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
