import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// Turns the phone's page on, and shows its link and QR code. Closing the dialog leaves the page on.
@MainActor enum PhoneDialog {
  /// The light border that a reader needs, in modules.
  private static let margin: Int = 4
  private static let pixels: Int = 240

  static func show(over window: Widget, commands: Commands) async throws {
    let page = PageClient(try await commands.keeper.home)
    guard let link = try await page.open().first else { return }
    let layout = Layout(PackageResources.phone_ui)
    let picture: Object = texture(of: try QRCode(link))
    layout["code"].set("paintable", picture)
    gtk_image_set_pixel_size(layout["code"].pointer(), gdk_texture_get_width(picture.pointer()))
    layout["link"].set("label", link)
    layout["caution"].set("label", PageClient.caution.asSentence)
    layout["copy"].on("clicked") { commands.copy(link) }
    let dialog = Dialog(
      over: window, "Connect a Phone",
      "Scan this with a phone on the same network. It can then send and receive while its page is open.",
      action: "Turn _Off", isDestructive: true, dismissal: "_Done", content: layout["box"])
    // The dialog would cover the phone's tile and its first offer.
    let scene: Watched<Scene> = commands.keeper.scene
    let earlier: Set<DeviceID> = scene.value.visitors
    let isTurnedOff: Bool = try await race(
      { try await dialog.ask() },
      {
        try await scene.wait { !$0.visitors.isSubset(of: earlier) }
        return false
      })
    if isTurnedOff { try await page.close() }
  }

  private static func texture(of code: QRCode) -> Object {
    let modules: Int = code.width + 2 * margin
    let scale: Int = max(pixels / modules, 1)
    let side: Int = modules * scale
    let colours: [UInt8] = (0..<side * side * 3).map {
      code.isDark(x: $0 / 3 % side / scale - margin, y: $0 / 3 / side / scale - margin) ? 0 : 255
    }
    let bytes: OpaquePointer = g_bytes_new(colours, gsize(colours.count))
    defer { g_bytes_unref(bytes) }
    return Object(
      taking: gdk_memory_texture_new(Int32(side), Int32(side), GDK_MEMORY_R8G8B8, bytes, gsize(side * 3)))
  }
}
