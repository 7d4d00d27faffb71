import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Gets resources to devices: it waits for the device, tries again after what can pass, and keeps the user informed.
package final class Courier: Sendable {
  private struct LinkKey: Hashable {
    let id: DeviceID
    let address: String?
  }

  let service: Service.Parts
  let options: SendOptions
  private let links: Locked<[LinkKey: Link]> = Locked([:])

  init(_ service: Service.Parts) {
    self.service = service
    var options: SendOptions = SendOptions()
    options.limit = service.home.settings.limit.map { RateLimit(bytesPerSecond: $0) }
    options.compression =
      switch service.home.settings.compression {
      case .auto: .automatic
      case .off: .off
      case .zstd: .zstd
      case .deflate: .deflate
      }
    self.options = options
  }

  /// Delivers a resource, however long the device stays away.
  ///
  /// Throws a `NearbyError` that another attempt would not cure, or `CancellationError`.
  func deliver(_ resource: Resource, to destination: Destination) async throws -> Receipt {
    try await OutgoingTransfer(try await resource.scanned(), to: destination, by: self).run()
  }

  /// Returns once the device is connected. The connection is kept for deliveries that follow at once.
  func waitUntilReachable(_ destination: Destination) async throws {
    try await withLink(to: destination, isAttended: false) { link in
      try await alongside { [service] in
        let impostor: String = try await link.dialer.obstacle.first(\.impostor)
        service.report(.warning(impostor))
      } do: {
        _ = try await link.line()
      }
    }
  }

  /// Lends the link to a destination, making one if none is alive.
  func withLink<Result>(to destination: Destination, isAttended: Bool, _ body: (Link) async throws -> Result)
    async rethrows -> Result
  {
    let key: LinkKey = LinkKey(id: destination.device.id, address: destination.address)
    let (link, isNew): (Link, Bool) = links.withLock { links in
      if let link = links[key], link.join() { return (link, false) }
      let link: Link = Link(Dialer(destination, for: .transfer, in: service))
      links[key] = link
      return (link, link.join())
    }
    defer { link.leave() }
    if isNew { service.jobs.add { await self.keep(link, as: key, isAttended: isAttended) } }
    return try await body(link)
  }

  private func keep(_ link: Link, as key: LinkKey, isAttended: Bool) async {
    let ceiling: Duration = isAttended ? KitLimits.longestAttendedRetry : KitLimits.longestRetry
    await link.run(retryingWithin: ceiling) { [service] line in
      let address: String? =
        switch line {
        case .native(let call): call.address
        case .foreign(_, let address): address
        }
      service.report(.detail("connected to \(link.dialer.destination.label) at \(address ?? "its address")"))
      if let address { await service.home.store.remember(address, of: key.id) }
    }
    links.withLock { if $0[key] === link { $0[key] = nil } }
    service.transfers.noteRelease()
  }
}
