import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Finds LocalSend devices and sends to them. It loads, binds and sends nothing until it is used.
package final class LocalSendTransport: Transport {
  package let kind: DeviceID.Kind = .localsend
  let station: LocalSendServer
  private let pin: String?
  private let records: DeliveryRecords = DeliveryRecords()

  /// `pin` is given to a receiver that asks for one.
  package init(_ settings: Settings, pin: String? = nil) {
    self.pin = pin
    station = LocalSendServer(settings)
  }

  package func discover(_ found: @escaping @Sendable ([Sighting]) -> Void) async throws {
    _ = try await station.acquire()
    do {
      try await station.lookAround()
      for await sightings in station.roster.changes { found(sightings) }
      await station.release()
    } catch {
      await station.release()
      throw error
    }
  }

  package func identify(_ text: String) async throws -> Sighting {
    let address: Address = try Address(text, defaultPort: Beacon.port)
    do {
      let device: RemoteDevice = try RemoteDevice(at: address, pinning: nil, as: try await station.identity())
      guard case (let alias, let fingerprint?) = try await device.identify() else {
        throw NearbyError(.untrusted, "\(address) showed no certificate")
      }
      return Sighting(device: Device(id: fingerprint.id, name: alias), addresses: [address.description])
    } catch {
      throw explained(error, at: address)
    }
  }

  package func deliver(
    _ resource: Resource, to id: DeviceID, at text: String, transfer: TrackedTransfer, limit: RateLimit?
  ) async throws -> Receipt {
    let address: Address = try Address(text, defaultPort: Beacon.port)
    let key: DeliveryRecords.Key = DeliveryRecords.Key(resource: resource.id, device: Fingerprint(id))
    let parcel: UploadList = try UploadList(resource)
    let identity: LocalSendIdentity = try await station.identity()
    let port: UInt16 = try await station.acquire()
    do {
      let receipt: Receipt = try await LocalSendUpload(
        parcel: parcel, device: try RemoteDevice(at: address, pinning: key.device, as: identity),
        own: identity.info(port: port), pin: pin, record: records.record(for: key),
        sessions: station.outgoing,
        transfer: transfer, limit: limit
      ).run()
      records.forget(key)
      await station.release()
      return receipt
    } catch {
      await station.release()
      throw explained(error, at: address)
    }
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
    if code == .untrusted || code == .unreachable { station.roster.remove(address) }
    return NearbyError(code, message)
  }
}
